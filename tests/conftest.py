import subprocess
import sys

import numpy as np
import pytest
from clips import SHARED, write_images, write_video

from da_tracker.video.demo import demo_clip


@pytest.fixture(scope="session")
def clip():
    """Frames, boxes and masks of the demo clip's start, small."""
    frames, boxes, masks = zip(*demo_clip(24, (320, 180)), strict=True)
    for frame in frames:
        frame.flags.writeable = False
    return frames, np.array(boxes), masks


@pytest.fixture(scope="session")
def video(clip, tmp_path_factory):
    return write_video(tmp_path_factory.mktemp("video") / "clip.mp4", clip[0])


@pytest.fixture
def dataset(clip, tmp_path):
    """Two sequences: one of images and one a video."""
    frames, boxes, _ = clip
    root = tmp_path / "own"
    write_images(root / "images" / "img", frames[:12], boxes[:12])
    write_video(root / "video" / "video.mp4", frames[10:])
    np.savetxt(root / "video" / "groundtruth.txt", boxes[10:], delimiter=",", fmt="%g")
    return root


@pytest.fixture(scope="session")
def shared():
    if not SHARED.is_dir():
        pytest.skip("needs real footage and annotations in ../shared")
    return SHARED


@pytest.fixture
def cli(capsys, monkeypatch):
    """Runs the command in this process. Returns its status, output and error output."""
    from da_tracker.cli.main import main

    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["da-tracker", *map(str, arguments)])
        status = 0
        capsys.readouterr()
        try:
            main()
        except SystemExit as stop:
            status = stop.code
        return subprocess.CompletedProcess(arguments, status, *capsys.readouterr())

    return run
