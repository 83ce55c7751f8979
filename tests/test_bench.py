import subprocess
import sys
import time

import numpy as np
import pytest
from clips import COMMAND, ROOT
from hypothesis import given, settings
from hypothesis import strategies as st

from da_tracker import TrackerError
from da_tracker.evaluation.intervals import mean_interval, paired_interval
from da_tracker.evaluation.losses import awareness, split_loss
from da_tracker.evaluation.metrics import score_sequence
from da_tracker.evaluation.variations import VARIATIONS, vary
from da_tracker.geometry import bounds_of, filled, overlap
from da_tracker.video.frames import Frame, Source

BENCH = ROOT / "benchmarks/bench.py"
quick = settings(max_examples=25, deadline=None, derandomize=True)


def test_the_interval_of_a_large_sample_is_the_normal_one():
    values = np.random.default_rng(0).normal(0.6, 0.2, 400)
    interval, reach = mean_interval(values), 1.96 * values.std() / 20
    assert (interval.low, interval.high) == pytest.approx((values.mean() - reach, values.mean() + reach), abs=1e-3)


def test_pairing_shows_a_small_gain_that_the_spread_of_sequences_hides():
    random = np.random.default_rng(1)
    before = random.uniform(0.1, 0.9, 60)
    after = before + random.normal(0.01, 0.01, 60)
    assert paired_interval(after, before).excludes_zero
    assert not paired_interval(random.permutation(after), before).excludes_zero


@quick
@given(st.lists(st.floats(0, 1), min_size=2, max_size=20))
def test_an_interval_holds_its_mean_in_any_order(values):
    interval, reverse = mean_interval(values), mean_interval(values[::-1])
    assert interval.low - 1e-9 <= interval.mean <= interval.high + 1e-9
    assert (reverse.low, reverse.high) == (interval.low, interval.high)
    assert not paired_interval(values, values).excludes_zero


def test_one_sequence_proves_nothing():
    interval = paired_interval([0.9], [0.1])
    assert interval.mean == pytest.approx(0.8) and np.isnan(interval.low) and not interval.excludes_zero


@pytest.mark.parametrize(("values", "baseline"), [([], []), ([0.1, np.nan], [0.1, 0.2]), ([0.1, 0.2], [0.1])])
def test_values_that_cannot_be_paired_are_refused(values, baseline):
    with pytest.raises(TrackerError):
        paired_interval(values, baseline)


SIZE = np.array([64, 48])


def showing(truth):
    """Frames that show their box, and carry their index."""

    def frames(start):
        for index, box in list(enumerate(truth))[start - 1 :]:
            layers = filled(np.nan_to_num(box), SIZE[::-1]), np.full(SIZE[::-1], index)
            yield Frame(index + 1, index / 30, np.dstack(layers).astype(np.uint8))

    return Source(frames)


def walk(count):
    return np.array([[2.0 + 2 * index, 20, 8, 8] for index in range(count)])


@pytest.mark.parametrize(
    ("name", "indices"),
    [("plain", range(8)), ("backwards", [6, 5, 4, 3, 2, 1, 0]), ("midway", [3, 4, 5, 6, 7]), ("third", [0, 3, 6])],
)
def test_a_variation_plays_the_right_frames_from_one_with_the_target(name, indices):
    truth = walk(8)
    truth[[4, 7]] = np.nan
    assert [frame[0, 0, 1] for frame in vary(name, truth, None).frames(showing(truth))] == list(indices)


def test_the_target_leaves_the_narrow_window_and_comes_back():
    truth = np.concatenate([walk(20), walk(20)[::-1]])
    played = vary("narrow", truth, lambda: SIZE)
    assert next(played.frames(showing(truth))).shape[:2] == (48, 31)
    assert np.flatnonzero(np.isnan(played.truth[:, 0])).tolist() == list(range(15, 25))
    assert played.truth[13].tolist() == [28, 20, 3, 8]


boxes_in_frame = st.tuples(st.integers(0, 44), st.integers(0, 28), st.integers(1, 20), st.integers(1, 20))


@settings(quick, max_examples=100)
@given(
    st.sampled_from(VARIATIONS),
    boxes_in_frame,
    st.lists(boxes_in_frame | st.just((np.nan,) * 4), max_size=12),
    st.integers(1, 15),
)
def test_a_variations_boxes_are_where_its_frames_show_them(name, first, later, limit):
    truth = np.array([first, *later], dtype=float)
    played = vary(name, truth, lambda: SIZE).head(limit)
    assert played.truth[0, 2:].tolist() == truth[played.indices[0], 2:].tolist()
    for frame, box, index in zip(played.frames(showing(truth)), played.truth, played.indices, strict=True):
        if np.isnan(box).any():
            assert frame[..., 0].sum() <= 0.1 * np.nan_to_num(truth[index, 2:]).prod()
        else:
            assert bounds_of(frame[..., 0]).tolist() == box.tolist()


@pytest.mark.parametrize("name", VARIATIONS)
def test_frames_that_end_before_the_ground_truth_are_an_error(name):
    with pytest.raises(TrackerError, match="the frames end"):
        list(vary(name, walk(10), lambda: SIZE).frames(showing(walk(8))))


@pytest.mark.parametrize(
    ("kind", "box", "found", "thresholds_missed"),
    [
        ("fragment", (10, 10, 10, 3.2), True, 14),
        ("annexed", (10, 10, 10, 31), True, 14),
        ("elsewhere", (40, 10, 10, 10), True, 21),
        ("lost", (40, 10, 10, 10), False, 21),
        ("lost", (np.nan,) * 4, False, 21),
        ("loose", (12, 10, 10, 10), False, 7),
    ],
)
def test_each_kind_of_error_is_told_from_the_others(kind, box, found, thresholds_missed):
    truth = np.array([[10.0, 10, 10, 10]] * 2)
    split = split_loss(np.array([truth[0], box]), np.array([True, found]), truth)
    split["loose"] -= 1 / 42  # the first frame's
    assert split == pytest.approx(dict.fromkeys(split, 0) | {kind: thresholds_missed / 42})


@quick
@given(st.lists(st.tuples(boxes_in_frame, st.booleans(), boxes_in_frame), min_size=1, max_size=20))
def test_the_kinds_add_up_to_the_whole_loss(frames):
    boxes, found, truth = map(np.array, zip(*frames, strict=True))
    truth = np.where(np.arange(len(truth))[:, None] % 5 == 4, np.nan, truth)
    assert sum(split_loss(boxes, found, truth).values()) == pytest.approx(1 - score_sequence(boxes, truth).auc)


def test_awareness_counts_a_missing_target_as_bad_and_leaves_middling_frames_out():
    on, near, off = (0, 0, 10, 10), (5, 0, 10, 10), (50, 0, 10, 10)
    truth, scores = np.array([on] * 5 + [(np.nan,) * 4]), np.array([0.9, 0.8, 0.4, 0.0, 0.8, 0.1])
    aware = awareness(np.array([on, on, on, near, off, on]), scores, scores > 0.5, truth)
    assert (aware.bad_not_found, aware.good_found, aware.auroc) == pytest.approx((1 / 2, 2 / 3, 4.5 / 6))


def bench(*arguments):
    return subprocess.run([sys.executable, BENCH, *arguments], capture_output=True, text=True)


def test_the_bench_resumes_a_run_and_compares_it_with_another(dataset, clip, tmp_path):
    run, out = ["run", dataset, "--variations", "plain", "backwards", "--out", tmp_path / "a"], tmp_path / "a"
    assert bench(*run, "--tracker", "fast", "--frames", "4").returncode == 0
    whole, cut = out / "plain/images.txt", out / "backwards/video.txt"
    backwards = np.loadtxt(cut, delimiter=",")
    assert overlap(backwards, clip[1][:-5:-1]).min() > 0.6
    written, rows = whole.stat().st_mtime_ns, cut.read_text()
    cut.write_text(rows.splitlines()[0])
    assert "1 stored runs no longer match" in bench(*run, "--tracker", "fast", "--frames", "4").stdout
    assert (whole.stat().st_mtime_ns, cut.read_text()) == (written, rows)

    (dataset / "sequences.tsv").write_text("name\tgroup\nimages\tstills\nvideo\tfilms\n")
    (tmp_path / "b").mkdir()
    for name in "images", "video":
        (tmp_path / f"b/{name}.txt").write_text("0,0,9,9\n" * 3)
    report = bench("compare", dataset, out, tmp_path / "b").stdout
    lines = {line.split()[0]: line.split() for line in report.splitlines() if "[" in line}
    assert list(lines) == ["plain", "stills", "films"]
    _, count, frames, ours, theirs, gain, *_ = lines["plain"]
    assert (count, frames, theirs) == ("2", "6", f"{20 / 21 / 3:.3f}")
    assert float(gain) == pytest.approx(float(ours) - float(theirs), abs=0.002) and float(ours) > 0.7


BUSY = """
import fcntl, os, time

class Busy:
    def init(self, image, box):
        self.lock = open(f"{os.getpid()}.lock", "w")
        fcntl.flock(self.lock, fcntl.LOCK_EX)
        os.rename(self.lock.name, f"{os.getpid()}.held")
    def update(self, image):
        deadline = time.monotonic() + 120
        while time.monotonic() < deadline:
            time.sleep(0.01)
        os._exit(1)
"""


@pytest.mark.skipif(sys.platform == "win32", reason="needs flock")
@pytest.mark.parametrize("command", [[*COMMAND, "evaluate"], [sys.executable, BENCH, "run"]], ids=["evaluate", "bench"])
def test_workers_end_when_their_parent_is_killed(command, dataset, tmp_path):
    """Each holds a lock, which only its end releases."""
    import fcntl

    (tmp_path / "busy.py").write_text(BUSY)
    arguments = dataset, "--tracker", "busy.py:Busy", "--jobs", "2", "--out", "out"
    with subprocess.Popen([*command, *arguments], cwd=tmp_path, stderr=subprocess.DEVNULL) as parent:
        while parent.poll() is None and len(list(tmp_path.glob("*.held"))) < 2:
            time.sleep(0.05)
        parent.kill()
    killed, locks = time.monotonic(), list(tmp_path.glob("*.held"))
    for path in locks:
        with path.open() as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
    assert len(locks) == 2
    assert time.monotonic() - killed < 90
