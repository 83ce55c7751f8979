import configparser
from contextlib import closing
from fractions import Fraction
from xml.etree import ElementTree

import cv2
import numpy as np
import pytest
import supervision
from clips import assert_one_line, box_text, mask_overlap
from hypothesis import given, settings
from hypothesis import strategies as st
from pycocotools.coco import COCO

from da_tracker import Result
from da_tracker.annotating.exports import EXPORTS, outline
from da_tracker.annotating.keyframe_files import read_keyframes

LABELS = {1: 'a <b> & "c": é', 3: ""}


@pytest.fixture
def export(clip, tmp_path):
    """Three frames. Target 3 overhangs the frame, and is lost in the second."""

    def write(name, masks=False):
        with closing(EXPORTS[name](tmp_path, LABELS, Fraction(25))) as writer:
            for index, (frame, box, mask) in enumerate(zip(clip[0][:3], *clip[1:], strict=False)):
                corner = np.pad(np.ones((20, 10), bool), ((0, 160), (0, 310)))
                results = {
                    1: Result(tuple(box), 0.9, True, mask if masks else None),
                    3: Result((-5, 0, 15, 20), 0.9, index != 1, corner if masks else None),
                }
                writer.write(index + 1, frame, results, index / 25)
        return tmp_path

    return write


def test_cvat(export, clip):
    path = export("cvat", masks=True) / "annotations.xml"
    assert [(key.frame, key.id, key.box, key.label) for key in read_keyframes(path)] == [
        *((index + 1, 1, tuple(clip[1][index]), LABELS[1]) for index in range(3)),
        *((index + 1, 3, box, "object") for index, box in enumerate([(0, 0, 10, 20), None, (0, 0, 10, 20)])),
    ]
    points = ElementTree.parse(path).find("track[@group_id='3']/polygon").get("points")
    assert set(points.split(";")) == {"0,0", "10,0", "10,20", "0,20"}


def test_coco(export, clip):
    folder = export("coco", masks=True)
    coco = COCO(folder / "annotations/instances_default.json")
    (second,) = coco.imgToAnns[2]
    assert (second["bbox"], coco.cats[second["category_id"]]["name"]) == (clip[1][1].tolist(), LABELS[1])
    assert np.array_equal(coco.annToMask(second), clip[2][1])
    assert coco.annToMask(coco.imgToAnns[3][1]).sum() == 200
    assert cv2.imread(str(folder / "images/default" / coco.imgs[2]["file_name"])).shape == (180, 320, 3)


@pytest.mark.parametrize("masks", [False, True])
def test_yolo(masks, export, clip):
    folder = export("yolo", masks)
    paths = (str(folder / name) for name in ("images/train", "labels/train", "data.yaml"))
    data = supervision.DetectionDataset.from_yolo(*paths, force_masks=masks)
    first = data.annotations[min(data.annotations)]
    assert [data.classes[index] for index in first.class_id] == [LABELS[1], "object"]
    x, y, w, h = clip[1][0]
    assert np.allclose(first.xyxy, [[x, y, x + w, y + h], [0, 0, 10, 20]], atol=0.01)
    assert not masks or mask_overlap(first.mask[0], clip[2][0]) > 0.9


def test_mot(export):
    folder = export("mot")
    rows = np.loadtxt(folder / "gt/gt.txt", delimiter=",")
    assert rows[:, :2].tolist() == [[1, 1], [1, 3], [2, 1], [3, 1], [3, 3]]
    assert rows[1, 2:].tolist() == [-5, 0, 15, 20, 1, 2, 1]
    assert (folder / "gt/labels.txt").read_text(encoding="utf-8").splitlines() == [LABELS[1], "object"]
    (info := configparser.ConfigParser()).read(folder / "seqinfo.ini")
    assert len(list((folder / info["Sequence"]["imDir"]).iterdir())) == info["Sequence"].getint("seqLength") == 3


@settings(max_examples=40, deadline=None, derandomize=True)
@given(st.sets(st.tuples(st.integers(0, 3), st.integers(0, 3)), min_size=1))
def test_an_outline_has_the_area_of_all_the_parts(places):
    mask = np.zeros((24, 24), bool)
    for row, column in places:
        mask[6 * row : 6 * row + 3, 6 * column : 6 * column + 4] = True
    assert cv2.contourArea(outline(mask).astype(np.float32)) == mask.sum()


def test_the_command_exports_and_replaces_nothing(cli, video, clip, tmp_path):
    track = "track", video, "--tracker", "fast", "--box", box_text(clip[1][0]), "--end", 2, "--label", "head"
    assert cli(*track, "--export", f"CVAT={tmp_path}/a", "--export", f"mot={tmp_path}/b").returncode == 0
    assert [key.label for key in read_keyframes(tmp_path / "a/annotations.xml")] == ["head"] * 2
    assert_one_line(cli(*track, "--export", f"coco={tmp_path}/new/../b"), "not an empty folder")
    assert_one_line(cli(*track, "--export", f"yollo={tmp_path}/c"), "did you mean 'yolo'")
