import threading
from contextlib import closing
from datetime import timedelta
from itertools import count
from pathlib import Path
from types import SimpleNamespace

import av
import cv2
import numpy as np
import pytest
from clips import serving, write_encoded
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image, ImageOps

from da_tracker.errors import TrackerError, without_secrets
from da_tracker.video.frames import Frame, parse_moment
from da_tracker.video.sources import images_in, open_source
from da_tracker.video.threads import DEPTH, ahead, keeping_up

UNEVEN = [*range(20), *range(20, 80, 3)]
CODINGS = [
    ("a.mp4", "libx264", {}),
    ("a.mkv", "libx264", {"x264-params": "open-gop=1"}),
    ("a.ts", "libx264", {}),
    ("a.avi", "mpeg4", {}),
]


@pytest.fixture(scope="module")
def counting():
    """Forty noisy frames whose brightness tells their number."""
    noise = np.random.default_rng(0).integers(0, 16, (40, 48, 64, 1))
    return [np.repeat(5 * number + grain, 3, 2).astype(np.uint8) for number, grain in enumerate(noise, 1)]


def shown_number(pixels):
    return round((pixels.mean() - 7) / 5)


def differ(a, b):
    return np.abs(a.astype(int) - b).mean()


@pytest.mark.parametrize("orientation", range(2, 9))
def test_photographs_are_turned_as_exif_says(orientation, clip, tmp_path):
    exif = Image.Exif()
    exif[0x0112] = orientation
    Image.fromarray(clip[0][0]).save(tmp_path / "1.jpg", exif=exif)
    by_opencv = cv2.imread(str(tmp_path / "1.jpg"))[..., ::-1]
    assert differ(next(open_source(tmp_path).read()), by_opencv) < 1


@pytest.mark.parametrize("degrees", [0, 90, 180, -90])
@pytest.mark.parametrize("mirrored", [False, True])
def test_videos_are_turned_and_mirrored(degrees, mirrored, clip, tmp_path):
    """PyAV documents the matrix as an anticlockwise turn and then the mirror."""
    path = write_encoded(tmp_path / "a.mp4", clip[0][:1], prepare=lambda s: s.set_display_rotation(degrees, mirrored))
    shown = Image.fromarray(clip[0][0]).rotate(degrees, expand=True)
    assert differ(next(open_source(path).read()), np.array(ImageOps.mirror(shown) if mirrored else shown)) < 5


def test_every_page_of_a_tiff_is_a_frame(counting, tmp_path):
    first, *rest = map(Image.fromarray, counting[:5])
    first.save(tmp_path / "stack.TIF", save_all=True, append_images=rest)
    assert list(map(shown_number, open_source(tmp_path / "stack.TIF").read(1))) == [2, 3, 4, 5]


def test_the_default_stream_is_the_video(counting, tmp_path):
    with av.open(str(tmp_path / "a.mkv"), "w") as container:
        streams = [container.add_stream("mpeg4", 25, width=64, height=48) for _ in range(2)]
        streams[1].disposition = av.stream.Disposition.default
        for stream, frames in zip(streams, (counting[:1], counting), strict=True):
            for frame in [*map(av.VideoFrame.from_ndarray, frames), None]:
                container.mux(stream.encode(frame))
    assert open_source(tmp_path / "a.mkv").count() == 40


@pytest.mark.parametrize(
    "names", ["t0 t0.125 t0.25 t0.5 t1.0 t10.5", "cam1.8 cam1.9 cam1.10 cam1.11", "1.2.9 1.2.11 1.10.1", "f2 F10"]
)
def test_the_order_of_images(names, tmp_path):
    for name in names.split():
        (tmp_path / f"{name}.jpg").touch()
    assert [path.stem for path in images_in(tmp_path)] == names.split()


@pytest.mark.parametrize(("name", "codec", "options"), CODINGS)
@pytest.mark.parametrize("times", [range(40), UNEVEN])
def test_reading_from_any_frame_or_time(name, codec, options, times, counting, tmp_path, caplog):
    source = open_source(write_encoded(tmp_path / name, counting, codec, times, **options))
    whole = list(source.frames(1))
    assert [frame.time for frame in whole] == pytest.approx(np.array(times) / 25)
    assert [frame.number for frame in whole] == [shown_number(frame.pixels) for frame in whole] == list(range(1, 41))
    for expected in whole[::3]:
        for start in expected.number, timedelta(seconds=expected.time):
            frame = next(source.frames(start))
            assert (frame.number, frame.time) == pytest.approx((expected.number, expected.time))
            assert np.array_equal(frame.pixels, expected.pixels)
    assert (source.count(), caplog.text) == (40, "")


@pytest.mark.parametrize(
    ("name", "codec", "damage"),
    [*((*coding[:2], "an eighth") for coding in CODINGS), *((*coding[:2], "one packet") for coding in CODINGS[:2])],
)
def test_frames_keep_their_numbers_after_damage(name, codec, damage, counting, tmp_path, caplog):
    path = write_encoded(tmp_path / name, counting, codec)
    data = bytearray(path.read_bytes())
    with av.open(str(path)) as container:
        packet = bytes(list(container.demux())[13])
    start, length = (data.index(packet[:24]), 24) if damage == "one packet" else (len(data) // 3, len(data) // 8)
    data[start : start + length] = bytes(length)
    path.write_bytes(data)
    frames = list(open_source(path).frames(1))
    assert 25 < len(frames) < 40
    assert [(frame.number, shown_number(frame.pixels)) for frame in frames[-3:]] == [(38, 38), (39, 39), (40, 40)]
    assert "skipped frame" in caplog.text
    assert len(list(open_source(path).read())) == 40


@pytest.mark.parametrize(("name", "codec", "options"), [("a.mpg", "mpeg2video", {"bf": "2"}), ("a.ts", "libx264", {})])
def test_frames_keep_their_numbers_wherever_the_damage_is(name, codec, options, counting, tmp_path):
    path = write_encoded(tmp_path / name, [np.tile(frame, (2, 2, 1)) for frame in counting], codec, **options)
    data, last_numbers = path.read_bytes(), []
    for twentieths in range(4, 12):
        start, length = len(data) * twentieths // 20, len(data) // 8
        path.write_bytes(data[:start] + bytes(length) + data[start + length :])
        last_numbers.append(list(open_source(path).frames(1))[-1].number)
    assert last_numbers == [40] * 8


def test_vp9_with_hidden_frames_goes_on_after_damage(clip, tmp_path, caplog):
    options = {"g": "32", "qmax": "63", "b": "300k", "deadline": "realtime", "cpu-used": "5", "auto-alt-ref": "1"}
    path = write_encoded(tmp_path / "a.mp4", [frame[:48, :64] for frame in clip[0]] * 4, "libvpx-vp9", **options)
    with av.open(str(path)) as container:
        places = [packet.pos for packet in container.demux() if packet.size]
    data, last_numbers = path.read_bytes(), []
    for first in *range(5, 30, 2), 95:
        caplog.clear()
        damaged = bytearray(data)
        for place in places[first : first + 8]:
            damaged[place] = 0
        path.write_bytes(damaged)
        last_numbers.append(list(open_source(path).frames(1))[-1].number)
        assert "is damaged there" in caplog.text
    assert last_numbers == [96] * 13 + [95]


def test_a_padded_program_stream_with_an_uneven_rate_is_not_damaged(counting, tmp_path, caplog):
    source = open_source(write_encoded(tmp_path / "a.dvd", counting, "mpeg2video", UNEVEN))
    assert ([frame.number for frame in source.frames(1)], caplog.text) == (list(range(1, 41)), "")


def test_damage_in_a_raw_stream_warns_of_the_numbers(counting, tmp_path, caplog):
    data = (path := write_encoded(tmp_path / "a.h264", counting)).read_bytes()
    path.write_bytes(data[: len(data) // 3] + data[len(data) // 2 :])
    assert len(list(open_source(path).frames(1))) < 40
    assert "frames may be missing" in caplog.text


def test_a_change_of_resolution(counting, tmp_path):
    halves = counting[:20], [cv2.resize(frame, (128, 80)) for frame in counting[20:]]
    (tmp_path / "both.ts").write_bytes(b"".join(write_encoded(tmp_path / "a.ts", h).read_bytes() for h in halves))
    frames = list(open_source(tmp_path / "both.ts").frames(1))
    assert [(f.number, shown_number(f.pixels), f.pixels.shape) for f in frames] == [
        (number, number, (48, 64, 3)) for number in range(1, 41)
    ]
    assert frames[-1].time == pytest.approx(39 / 25)
    assert next(open_source(tmp_path / "both.ts").read(30)).shape == (48, 64, 3)


@pytest.mark.parametrize("name", ["grey.png", "colour.png", "colour.tif", "grey.mkv"])
def test_deep_sources_are_stretched(name, clip, tmp_path):
    plain = clip[0][0] if "colour" in name else np.dstack([clip[0][0][..., 1]] * 3)
    deep = (477 + plain * (99 / 255)).astype(np.uint16)
    if name.endswith("mkv"):
        source = write_encoded(tmp_path / name, [deep[..., 0]], "ffv1", pixels=("gray16le", "gray16le"))
    else:
        cv2.imwrite(str(tmp_path / name), deep[..., ::-1] if "colour" in name else deep[..., 0])
        source = tmp_path
    assert differ(next(open_source(source).read()), plain) < 5


def test_only_a_source_without_an_end_is_live(counting, tmp_path):
    write_encoded(tmp_path / "in.ts", counting)
    (tmp_path / "live.m3u8").write_text("#EXTM3U\n#EXT-X-TARGETDURATION:2\n#EXTINF:1.6,\nin.ts\n")
    with serving(tmp_path) as url:
        assert open_source(f"{url}/in.ts").patience is None
        assert len(list(open_source(f"{url}/in.ts").read())) == 40
        assert open_source(f"{url}/live.m3u8").patience > 0


@pytest.mark.parametrize(("seconds_a_frame", "kept"), [(0.039, range(200, 201)), (0.16, range(55, 60))])
def test_frames_are_dropped_only_when_the_reader_is_behind(seconds_a_frame, kept):
    burst = ahead(Frame(number, number / 25, None) for number in range(1, 201))
    numbers = []
    for frame in keeping_up(burst, 1, clock=lambda: len(numbers) * seconds_a_frame):
        numbers.append(frame.number)
    assert (numbers[0], numbers[-1]) == (1, 200)
    assert len(numbers) in kept


def test_reading_ahead_stops_when_it_is_closed():
    threads, numbers = set(threading.enumerate()), count()
    with closing(ahead(numbers)) as early:
        assert [next(early), next(early)] == [0, 1]
        (producer,) = set(threading.enumerate()) - threads
    producer.join(60)
    assert not producer.is_alive()
    assert next(numbers) <= 2 + DEPTH + 1


def test_a_camera_on_opencv_4_12(counting, monkeypatch):
    pictures = iter([*counting[:2], None])
    camera = SimpleNamespace(isOpened=lambda: True, get=lambda _: -1.0, read=lambda: (1, next(pictures)), release=list)
    monkeypatch.setattr(cv2, "VideoCapture", lambda _: camera)
    monkeypatch.delattr(cv2.utils, "logging", raising=False)
    monkeypatch.setattr(cv2, "setLogLevel", int, raising=False)
    frames = open_source("0").read()
    assert [shown_number(next(frames)) for _ in range(2)] == [1, 2]
    with pytest.raises(TrackerError, match="stopped after 2 frames"):
        next(frames)


def test_moments():
    assert [parse_moment(text) for text in ("12", "12s", "1:02.5", "1:00:00")] == [
        12,
        *(timedelta(seconds=seconds) for seconds in (12, 62.5, 3600)),
    ]


@settings(derandomize=True)
@given(
    st.sampled_from(["rtsp://bob:{}@cam/a", "bob:{}@cam", "http://cam/a?key={}", "http://cam/pwd={}", "rtmp://cam/{}"]),
    st.text("/@:?#&= %a", max_size=4),
    st.text("/@:?#&= %a", max_size=4),
)
def test_no_password_survives(url, before, after):
    assert "SECRET" not in without_secrets(url.format(f"{before}SECRET{after}"))


def test_plain_names_are_shown_whole():
    for name in "clips/a b.mp4", "tcp://127.0.0.1:8786", "1,2,3,4@0:05", str(Path("me@work") / "a.mp4"):
        assert without_secrets(name) == name
