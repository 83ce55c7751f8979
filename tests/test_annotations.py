import numpy as np
import pytest
from clips import mask_text
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from da_tracker import TrackerError
from da_tracker.evaluation.annotations import read_boxes
from da_tracker.geometry import bounds_of

BOXES = [[10.5, 20, 30, 40], [np.nan] * 4, [11, -2, 31, 41]]


@pytest.mark.parametrize(
    "text",
    [
        "10.5,20,30,40\nNaN,NaN,NaN,NaN\n11,-2,31,41",
        "\ufeff10.5\t20\t30\t40\r\nnan nan nan nan\r\n\r\n11 -2\t31  41\r\n\r\n",
        "Run 7 of the car\n\nX;Y;W;H\n10,5;20;30;40\n0;0;0;0\n;;;\n11;-2;31;41\n",
        'width,height,x,y\n"30","40","10.5","20"\n0\n31, 41, 11, -2,\n',
        "10.5,20,40.5,20,40.5,60,10.5,60\nm0,0,0,0,0\n11,-2,42,-2,42,39\n",
        "xtl,ytl,xbr,ybr\n10.5,20,40.5,60\nNA,NA,NA,NA\n11,-2,42,39\n",
        "# x0 y0 x1 y1\n10.5 20 40.5 60\n0 0 0 0\n11 -2 42 39\n",
        "X1;Y1;X2;Y2\n10,5;20;40,5;60\n0;0;0;0\n11;-2;42;39\n",
        "cx,cy,w,h\n25.5,40,30,40\nnan,nan,nan,nan\n26.5,18.5,31,41\n",
        "ymin,xmin,height,width\n20,10.5,40,30\n0,0,0,0\n-2,11,41,31\n",
        "x1,y1,x2,y2,x3,y3\n10.5,20,40.5,20,40.5,60\n0,0,0,0,0,0\n11,-2,42,-2,42,39\n",
        ",File,Left (px),Top (px),Width (px),Height (px)\n0,a.jpg,10.5,20,30,40\n1,b.jpg,,,,\n2,c.jpg,11,-2,31,41\n",
        "[10.5, 20, 30, 40]\n(nan, nan, nan, nan)\n[ 11 -2 31 41 ]\n",
        "Frame No,x,y,w,h\n2,11,-2,31,41\n0,10.5,20,30,40\n",
        "1,10.5,20,30,40,0\n2,302,214,132,430,1\n3,11,-2,31,41,0\n",  # TLP
        "1,1,10.5,20,30,40,1,-1,-1,-1\n3,1,11,-2,31,41,0.7,-1,-1,-1\n",  # MOT's results
        "1,4,10.5,20,30,40,1,1,0.86\n3,4,11,-2,31,41,1,1,1\n",  # MOT17's ground truth
        "frame,id,x,y,w,h,score,found\n1,1,10.5,20,30,40,1.000,1\n3,1,11,-2,31,41,0.200,0\n",  # our own
    ],
)
def test_forms_that_people_save(text, tmp_path):
    (tmp_path / "truth.txt").write_bytes(text.encode())
    assert np.array_equal(read_boxes(tmp_path / "truth.txt"), BOXES, equal_nan=True)


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (b"1,2,3,4\n1,2,three,4\n", "line 2"),
        (b"1,2,3,4\n#REF!,2,3,4\n", "line 2"),
        (b"1,2,3,4\n# 1,2,3,4\n", "line 2"),
        (b"(3),2,3,4\n", "may be a negative number"),
        (b"l,2,3,4\n1,2,3,4\n", "line 1"),
        (b"1,2,3,4,5\n", "line 1"),
        (b"1,2,3,4\n57\n", "one number"),
        (b"x1,y1,x2,y2\n10,20,3,4\n", "line 2: x2 is less than x1"),
        (b"a,b,c,d\n1,2,3,4\n", "names no box"),
        (b"x,left,y,w,h\n1,1,2,3,4\n", "both mean x"),
        (b"x,y,w,h\n1,5,2,3,4\n", "more cells"),
        (b"x,y,w,h\n1,2,3,4\n1,2,,4\n", "line 3.*part of a box"),
        (b"10,20,30,40,0.9,3\n", "6 numbers.*add a header"),
        (b"1,9,9,5,5,7,7,7\n2,9,9,5,5,7,7,7\n3,9,9,5,5,7,7,7\n", "8 numbers.*add a header"),
        (b"1,1,5,5,9,9,1,-1,-1,-1\n1,2,7,7,9,9,1,-1,-1,-1\n", "one target"),
        (b"1,1,5,5,9,9,1,-1,-1,-1\n2,2,7,7,9,9,1,-1,-1,-1\n", "several targets"),
        (b"frame,x,y,w,h\n1700000000000,1,2,3,4\n", "whole number up to"),
        (b"1.202;150;19;49\n", "may be a fraction or 1202"),
        (b'"1,202",150,19,49\n', "may be a fraction or 1202"),
        (b"10,5;20;30;40\n10.5;20;30;40\n", "line 2.*decimal mark"),
        (b"cx,cy,w,h\n0.3,0.3,0.1,0.3\n", "fractions of the frame"),
        ("1,2,3,4\n".encode("utf-16"), "not UTF-8"),
    ],
)
def test_unclear_files_name_the_cause(data, message, tmp_path):
    (tmp_path / "truth.txt").write_bytes(data)
    with pytest.raises(TrackerError, match=message):
        read_boxes(tmp_path / "truth.txt")


@pytest.mark.parametrize(
    "text",
    [
        "1.202,5;150;19,5;49\n1.203;150;20;49",
        "1\u202f202,5;150;19,5;49\n1 203;150;20;49",
        '"1,202.5",150,19.5,49\n"1,203",150,20,49',
    ],
)
def test_thousands_separators(text, tmp_path):
    (tmp_path / "truth.txt").write_bytes(text.encode())
    assert read_boxes(tmp_path / "truth.txt").tolist() == [[1202.5, 150, 19.5, 49], [1203, 150, 20, 49]]


def test_a_first_row_without_a_box_keeps_its_place(tmp_path):
    (tmp_path / "a.csv").write_text(",file,x,y,w,h\n,,px,px,px,px\n0,a.jpg,,,,\n1,b.jpg,1,2,3,4\n")
    assert np.array_equal(read_boxes(tmp_path / "a.csv"), [[np.nan] * 4, [1, 2, 3, 4]], equal_nan=True)


@settings(derandomize=True, deadline=None, max_examples=100)
@given(
    quarters=arrays(int, (3, 4), elements=st.integers(8, 9000)),
    names=st.sampled_from(["x y w h", "left top right bottom", "x0 y0 x1 y1", "xc yc width height"]),
    order=st.permutations(range(5)),
    marks=st.sampled_from([",.", ";.", ";,", "\t.", "\t,", " .", " ,", "|."]),
    title=st.sampled_from(["", "Day 2, camera 1\n\n"]),
)
def test_any_named_columns_give_the_same_boxes(quarters, names, order, marks, title, tmp_path_factory):
    boxes = quarters / 4
    corner, size = boxes[:, :2], boxes[:, 2:]
    first, second = corner + size / 2 * ("xc" in names), size + corner * ("w" not in names)
    rows = [["Frame", *names.upper().split()]]
    rows += [[f"{value:.4f}".replace(".", marks[1]) for value in row] for row in np.c_[1:4, first, second]]
    path = tmp_path_factory.getbasetemp() / "named.csv"
    path.write_text(title + "\n".join(marks[0].join(row[index] for index in order) for row in rows))
    assert np.array_equal(read_boxes(path), boxes)


@settings(derandomize=True, deadline=None, max_examples=60)
@given(mask=arrays(bool, (4, 5)).filter(np.any))
def test_a_mask_gives_its_bounds(mask, tmp_path_factory):
    path = tmp_path_factory.getbasetemp() / "mask.txt"
    path.write_text(mask_text(mask))
    assert np.array_equal(read_boxes(path)[0], bounds_of(mask))


def test_files_as_data_sets_ship_them(shared):
    paths = list((shared / "annotations").glob("*.txt"))
    assert len(paths) >= 8
    for path in paths:
        rows = np.loadtxt(path.read_text().replace(",", " ").splitlines())
        if rows.shape[1] == 8:
            low, high = rows.reshape(-1, 4, 2).min(1), rows.reshape(-1, 4, 2).max(1)
            rows = np.c_[low, high - low]
        assert np.array_equal(read_boxes(path), rows, equal_nan=True), path
