import numpy as np
import pytest
from clips import mask_text
from hypothesis import given, settings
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
        (b"l,2,3,4\n1,2,3,4\n", "line 1"),
        (b"1,2,3,4,5\n", "line 1"),
        (b"1,2,3,4\n57\n", "one number"),
        (b"x1,y1,x2,y2\n1,2,3,4\n", "corners"),
        ("1,2,3,4\n".encode("utf-16"), "not UTF-8"),
    ],
)
def test_unclear_files_name_the_cause(data, message, tmp_path):
    (tmp_path / "truth.txt").write_bytes(data)
    with pytest.raises(TrackerError, match=message):
        read_boxes(tmp_path / "truth.txt")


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
