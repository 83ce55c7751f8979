import weakref

import numpy as np
import pytest
from clips import assert_one_line, box_text, mask_overlap, write_video
from hypothesis import example, given, settings
from hypothesis import strategies as st

from da_tracker import Keyframe, TrackerError, track_keyframes
from da_tracker.annotating.blending import blend
from da_tracker.annotating.keyframe_files import as_csv, read_keyframes
from da_tracker.annotating.stretches import stretches_of
from da_tracker.geometry import overlap
from da_tracker.video.frames import REVERSAL_BYTES, Source
from da_tracker.video.sources import open_source

CVAT = """<annotations><version>1.1</version><track id="0" label="car">
<box frame="4" keyframe="1" outside="0" xtl="10.5" ytl="20" xbr="40.5" ybr="60"/>
<box frame="5" keyframe="0" outside="0" xtl="11" ytl="20" xbr="41" ybr="60"/>
<box frame="8" keyframe="1" outside="1" xtl="11" ytl="20" xbr="41" ybr="60"/></track></annotations>"""


def test_tracking_goes_backwards_between_and_forwards(video, clip):
    _, boxes, masks = clip
    keys = [Keyframe(17, 4, tuple(boxes[16] + 0.25)), Keyframe(7, 4, tuple(boxes[6]))]
    frames, steps = zip(*track_keyframes(video, [*keys, Keyframe(1, 5, None)], "fast", masks=True), strict=True)
    assert [frame.number for frame in frames] == list(range(1, 25))
    assert [(steps[key.frame - 1][4].box, steps[key.frame - 1][4].score) for key in keys] == [(k.box, 1) for k in keys]
    assert overlap(np.array([step[4].box for step in steps]), boxes).min() > 0.65
    assert np.mean([mask_overlap(step[4].mask, mask) for step, mask in zip(steps, masks, strict=True)]) > 0.65
    assert not any(step[5].mask.any() for step in steps)


def test_the_command_with_absences_and_a_range(cli, video, clip, tmp_path):
    rows = [f"3,1,{box_text(clip[1][2])}", "6,1,,,,", f"9,1,{box_text(clip[1][8])}", "1,2,,,,", "8,2,150,40,70,60"]
    (keys := tmp_path / "keys.csv").write_text("\n".join(["frame,id,x,y,w,h", *rows]))
    track = "track", video, "--tracker", "fast", "--keyframes", keys
    table = np.loadtxt(cli(*track, "--start", 2, "--end", 10).stdout.splitlines()[1:], delimiter=",")
    found = {target: table[(table[:, 1] == target) & (table[:, 7] == 1), 0].tolist() for target in (1, 2)}
    assert found == {1: [2, 3, 4, 5, 9, 10], 2: [8, 9, 10]}
    assert_one_line(cli(*track, "--out", keys), "also an input")


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ("25,1,5,5,9,9", "line 3: frame 25 is past the end: the source has 24 frames"),
        ("0,1,5,5,9,9", "line 3: the frame must be a whole number from 1"),
        ("2.5,1,5,5,9,9", "line 3: the frame and the id must be whole"),
        ("2,1,500,5,9,9", "line 3: the box 500,5,9,9 lies wholly outside"),
        ("2,1,5,5,,9", "line 3: '2,1,5,5,,9' has only part of a box"),
        ("1,1,6,6,9,9", "line 3: target 1 already has a keyframe in frame 1"),
        ("2,1,6,6,9,9,bus", "line 3: target 1 is labelled both 'car' and 'bus'"),
    ],
)
def test_a_bad_keyframe_names_its_row(row, message, cli, video, tmp_path):
    (tmp_path / "keys.csv").write_text(f"frame,id,x,y,w,h,label\n1,1,5,5,9,9,car\n{row}\n")
    assert_one_line(cli("track", video, "--keyframes", tmp_path / "keys.csv", "--out", tmp_path / "a.csv"), message)
    assert not (tmp_path / "a.csv").exists()


def test_a_recording_that_was_cut_short_can_be_annotated(clip, tmp_path, caplog):
    path = write_video(tmp_path / "cut.mkv", clip[0])
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])
    steps = list(track_keyframes(path, [Keyframe(2, 1, tuple(clip[1][1]))], "fast"))
    assert f"is truncated: {len(steps)} frames were read" in caplog.text


def test_python_hears_of_a_bad_keyframe_at_once(video):
    with pytest.raises(TrackerError, match="keyframe 2: frame 99 is past the end"):
        track_keyframes(video, [Keyframe(1, 1, (5, 5, 9, 9)), Keyframe(99, 1, None)])


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.csv", "frame,id,x,y,w,h,label\n5,1,10.5,20,30,40,car\n9,1,,,,,car\n"),
        ("a.csv", "My boxes\r\n\r\nLabel;Frame;X1;Y1;X2;Y2\r\ncar;5;10,5;20;40,5;60\r\n;;;\r\ncar;9;;;;\r\n"),
        ("a.csv", "frame,id,x,y,w,h,score,found,label\n5,1,10.5,20,30,40,1,1,car\n9,1,1,2,3,4,0.1,0,\n"),
        ("a.txt", "5,1,10.5,20,30,40,car\n9,1,,,,\n"),
        ("a.csv", "frame,x1,y1,x2,y2,x3,y3,label\n5,10.5,20,40.5,20,40.5,60,car\n9,,,,,,,\n"),
        ("a.XML", CVAT),
    ],
)
def test_keyframe_files(name, text, tmp_path):
    (tmp_path / name).write_text(text)
    keys = read_keyframes(tmp_path / name)
    assert keys == [Keyframe(5, 1, (10.5, 20, 30, 40)), Keyframe(9, 1, None)]
    assert keys[0].label == "car"


@pytest.mark.parametrize("text", ["<annotations", '<?xml version="1.0" encoding="unheard-of"?><annotations/>'])
def test_xml_that_cannot_be_read(text, tmp_path):
    (tmp_path / "a.xml").write_text(text)
    with pytest.raises(TrackerError, match="is not XML that can be read"):
        read_keyframes(tmp_path / "a.xml")


def test_a_labelled_absence_may_come_first(tmp_path):
    (tmp_path / "a.csv").write_text("frame,id,x,y,w,h,label\n1,1,,,,,car\n5,1,10,20,30,40,car\n")
    assert read_keyframes(tmp_path / "a.csv") == [Keyframe(1, 1, None), Keyframe(5, 1, (10, 20, 30, 40))]


@settings(max_examples=150, deadline=None, derandomize=True)
@given(st.text("a1é=+-@'\",.()[] #<&;|", max_size=8).map(str.strip), st.none() | st.tuples(*[st.integers(1, 9999)] * 4))
@example("a;1;2;3", None)
@example("1,5", (1500, 1500, 1500, 1500))
@example("a|b|c|d", (1500, 1500, 1500, 1500))
def test_saved_keyframes_come_back(tmp_path_factory, label, thousandths):
    key = Keyframe(3, 2, thousandths and tuple(value / 1000 for value in thousandths), label)
    (path := tmp_path_factory.getbasetemp() / "saved.csv").write_text(as_csv([key]), encoding="utf-8")
    assert [(read, read.label) for read in read_keyframes(path)] == [(key, label)]
    assert not any(f",{sign}" in as_csv([key]) for sign in "=+-@" if "," not in label)


@settings(derandomize=True)
@given(st.sets(st.integers(1, 12), min_size=1))
def test_stretches_cover_every_frame_once(frames):
    stretches = stretches_of([Keyframe(frame, 1, None) for frame in sorted(frames)], 12)[1]
    assert [number for one in stretches for number in range(one.first, one.last + 1)] == list(range(1, 13))


def test_the_run_that_reaches_the_far_keyframe_wins():
    true = np.array([[10.0 * step, 0, 20, 20, 0.9] for step in range(21)])
    stuck = np.r_[true[:3], [true[2]] * 18]  # and as sure of itself
    for runs in (stuck, true), (true[::-1], stuck[::-1]):
        rows = blend(*runs)
        assert np.allclose(np.sort(rows[:, :4], 0), true[:, :4], atol=3.5)
        assert rows[10, 5] == 0


def test_going_backwards_holds_only_a_piece(clip, tmp_path):
    source = open_source(write_video(tmp_path / "long.mp4", clip[0] * 4))
    held = weakref.WeakValueDictionary()

    def watched(start):
        for frame in source.frames(start):
            held[frame.number] = frame.pixels
            yield frame

    steps = [(frame.number, len(held)) for frame in Source(watched).backwards(96, 2, REVERSAL_BYTES // 10)]
    assert [number for number, _ in steps] == list(range(96, 1, -1))
    assert max(count for _, count in steps) <= 11
