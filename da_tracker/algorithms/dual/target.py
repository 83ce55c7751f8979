"""`fast`, `balanced` and `accurate`: two estimators that check each other.

Correlation filters are cheap, and place the target on every frame. A look at a vision transformer's tokens is dear:
it comes every few frames, or when the filters are in doubt, and says whether the target is there and where its edges
are. Each step goes: locate, look, judge, reshape, learn. The box that is reported is then fitted to the
object's outline.
"""

import math
from dataclasses import dataclass, replace

import numpy as np

from da_tracker.algorithms.contract import Estimate, Start
from da_tracker.algorithms.dual.appearance import Appearance, Look
from da_tracker.algorithms.dual.colours import Colouring
from da_tracker.algorithms.dual.committee import Committee
from da_tracker.algorithms.dual.fitting import Fitter
from da_tracker.algorithms.dual.glance import Glance
from da_tracker.algorithms.dual.locator import PYRAMID, Locator, Peak
from da_tracker.algorithms.dual.masking import Segmenter
from da_tracker.algorithms.dual.motion import Motion
from da_tracker.algorithms.dual.outline import OUTLINES, Outliner
from da_tracker.algorithms.dual.proposals import Proposer
from da_tracker.algorithms.dual.views import token_network
from da_tracker.geometry import (
    Array,
    Crop,
    box_around,
    box_between,
    centre_of,
    confine,
    edges_of,
    mean_side,
    overlap,
    size_of,
)
from da_tracker.parts.scale import HISTOGRAMS, ScaleFilter
from da_tracker.runtime.loading import Blueprint, Runtime
from da_tracker.settings import within

# A peak's strength is its height over the usual one.
STRONG, WEAK, FAINT = 0.8, 0.55, 0.35
GLANCE_AGE = 0.4
"""A frame that a glance can follow brings little change, so it counts as this much of a frame in every schedule."""
GOLDEN_ANGLE = 2.4
SAVED_LOOKS = 16
SMALLEST_WINDOW = 60


@dataclass(frozen=True)
class DualConfig:
    search_pixels: int = within(160, 96, 384)
    """Side of the filters' patch, rounded down to a multiple of 32."""
    search_area: float = within(4.2, 2.5, 8)
    """Side of the search window, in target sides."""
    rate: float = within(0.03, 0.001, 0.5)
    """The weight of each new sample in the filters' memory."""
    cells: int = within(12, 6, 24)
    """Tokens a side in a look."""
    depth: int = within(9, 3, 12)
    """Transformer blocks."""
    look_every: int = within(4, 1, 100)
    """Frames between looks. The gap shrinks while the box changes, and doubles while it holds."""
    look_budget: float = within(0.5, 0, 1)
    """The most looks per frame, on average."""
    lesson_gap: int = within(6, 1, 100)
    """Looks at a familiar target are learned from at most this often, in frames. Each lesson can add drift."""
    refit_every: int = within(5, 1, 100)
    """The most frames between two refits of the filters."""
    glances: int = within(5, 0, 100)
    """The most frames in a row that are followed by their pixels alone, while those hardly change."""
    outline_every: int = within(6, 0, 100)
    """Frames between the outlines that the reported box is fitted to. 0 does without them, and without their model."""
    second_look: bool = False
    """Fit the reported box to a look on every frame too."""
    matching: bool = True
    """Use matched parts for the box, beside the tokens' extent."""
    redetection: bool = True
    mask_cells: int = within(12, 6, 32)
    mask_every: int = within(3, 1, 100)
    committee: bool = False
    """Run a coarser and a finer follower beside the first, and report their consensus."""

    def members(self) -> list["DualConfig"]:
        alone = replace(self, committee=False)
        if not self.committee:
            return [alone]
        coarser = replace(alone, search_pixels=self.search_pixels - 32, search_area=self.search_area - 0.2)
        finer = replace(alone, search_pixels=self.search_pixels + 32, search_area=self.search_area + 0.4)
        return [
            alone,
            replace(coarser, cells=self.cells * 2 // 3, look_every=self.look_every + 2),
            replace(finer, cells=self.cells + 2, look_every=self.look_every + 1, look_budget=0.7 * self.look_budget),
        ]

    def networks(self, masks: bool) -> list[Blueprint]:
        cells = [member.cells for member in self.members()] + [self.mask_cells] * masks
        tokens = [token_network(count, self.depth) for count in cells]
        return [PYRAMID, HISTOGRAMS, *tokens, *[OUTLINES] * bool(self.outline_every)]

    def start(self, runtime: Runtime, start: Start) -> "DualTarget":
        return DualTarget(self, runtime, start)


FAST = DualConfig(
    search_pixels=128,
    search_area=4.0,
    cells=8,
    look_every=8,
    look_budget=0.2,
    refit_every=8,
    outline_every=0,
    mask_cells=8,
    mask_every=4,
)
BALANCED = DualConfig()
ACCURATE = DualConfig(committee=True, outline_every=1, second_look=True, mask_every=1)


class DualTarget:
    def __init__(self, config: DualConfig, runtime: Runtime, start: Start) -> None:
        frame, box = start.frame, start.box
        self.config = config
        self.followers = [Follower(member, runtime, frame, box) for member in config.members()]
        self.committee = Committee(len(self.followers))
        outlines = runtime.network(OUTLINES) if config.outline_every else None
        self.fitter = Fitter(Outliner(outlines, frame, box) if outlines else None, config.outline_every)
        if start.wants_masks:
            tokens = runtime.network(token_network(config.mask_cells, config.depth))
            self.segmenter = Segmenter(tokens, outlines, config.mask_cells, config.mask_every, frame, box, start.mask)

    def step(self, frame: Array) -> Estimate:
        for follower in self.followers:
            follower.step(frame)
        lead = self.followers[0]
        box, score = self._vote(frame) if self.config.committee else (lead.box, lead.score)
        if not (self.config.outline_every or self.config.second_look):
            return Estimate(box, score)
        if score > 0.5 and not lead.glanced:
            opinion = self._second_look(frame, box) if self.config.second_look else box
            self.fitter.see(frame, box, opinion, lead.rigidity, lead.frames, busy=lead.look is not None)
        return Estimate(confine(self.fitter.fitted(box, lead.frame_size), lead.frame_size, lead.first_size), score)

    def correct(self, frame: Array, box: Array, mask: Array | None) -> None:
        for follower in self.followers:
            follower.correct(frame, box)
        self.fitter.restart(frame, box)

    def mask(self, frame: Array, box: Array) -> Array:
        return self.segmenter.mask(frame, box)

    def _vote(self, frame: Array) -> tuple[Array, float]:
        boxes, scores = np.array([one.box for one in self.followers]), np.array([one.score for one in self.followers])
        box, score, strays = self.committee.vote(boxes, scores)
        for index in strays:
            self.followers[index].correct(frame, box)
        return box, score

    def _second_look(self, frame: Array, box: Array) -> Array:
        """A rigid target is placed by its parts, and a supple one by its extent."""
        lead = self.followers[0]
        look = lead.look if lead.look and overlap(lead.box, box) > 0.7 else lead.appearance.look(frame, box)
        return box_between(look.extent + lead.rigidity * (look.matched - look.extent))


class Follower:
    """Keeps `box` and `score` up to date. `look` and `glanced` tell how it went about the latest frame."""

    def __init__(self, config: DualConfig, runtime: Runtime, frame: Array, box: Array) -> None:
        pyramid, histograms = runtime.network(PYRAMID), runtime.network(HISTOGRAMS)
        tokens = runtime.network(token_network(config.cells, config.depth))
        self.config, self.box, self.first_size, self.frame_size = config, box, box[2:], size_of(frame)
        self.locator = Locator(pyramid, frame, self._window(centre_of(box)), box[2:])
        self.scale = ScaleFilter(histograms, frame, box)
        self.appearance = Appearance(tokens, config.cells, frame, box, config.matching)
        self.motion, self.proposer = Motion(frame), Proposer(frame, box)
        self.colouring = Colouring(frame, box)
        self.usual_height, self.usual_presence, self.usual_likeness = 0.0, 0.75, 0.75
        self.look: Look | None = None
        self.glanced = False
        self.score, self.frames, self.frames_lost, self.searches = 1.0, 0.0, 0, 0
        self.last_lesson, self.last_refit = 0.0, -float(config.refit_every)
        self.next_look, self.looks_left = 2.0, float(SAVED_LOOKS * (config.look_budget > 0))
        self.glance: Glance | None = None
        self.departure, self.departure_ends = centre_of(box), 0.0

    def step(self, frame: Array) -> None:
        self.look, self.glanced = None, self._follow_by_glance(frame)
        if not self.glanced:
            self._track(frame)

    def _follow_by_glance(self, frame: Array) -> bool:
        last = centre_of(self.box)
        centre = self.glance.find(frame, last + self.motion.drift()) if self.glance else None
        if centre is None:
            self.glance = None
            return False
        self._age(GLANCE_AGE)
        self.motion.skip(frame, centre - last)
        self.box = confine(box_around(centre, self.box[2:]), self.frame_size, self.first_size)
        return True

    def _track(self, frame: Array) -> None:
        self._age(1)
        expected = self.motion.predict(frame, centre_of(self.box))
        peak = self._locate(frame, expected)
        strength = peak.height / self.usual_height
        jumped = bool(np.hypot(*(peak.centre - expected)) > 0.4 * peak.crop.size[0])
        box = box_around(peak.centre, self.box[2:])
        self._note_departure(box, expected)
        if strength > WEAK and not self.frames_lost:
            box = self.scale.follow(frame, box)

        look = self.look = self.appearance.look(frame, box) if self._should_look(strength, jumped) else None
        self.score = self._judge(strength, look, jumped, self.colouring.agreement(frame, box) if jumped else 1)
        if self.score <= 0.5:
            self.motion.coast()
            self.frames_lost += 1
            self.box = box_around(expected, self.box[2:])
            return

        self.motion.confirm(None if self.frames_lost or jumped else peak.centre - centre_of(self.box))
        self.frames_lost = 0
        self.box = confine(self._reshape(box, look) if look else box, self.frame_size, self.first_size)
        self._learn(frame, peak, strength, look)
        if strength > STRONG and self.next_look > 1 and self.config.glances:
            self.glance = Glance(frame, self.box, self.config.glances)

    def correct(self, frame: Array, box: Array) -> None:
        self.motion.predict(frame, centre_of(box))
        self.motion.confirm(None)
        self.box, self.frames_lost, self.glance, self.departure_ends = box, 0, None, 0
        peak = self.locator.search(frame, self._window(centre_of(box)))
        self.locator.learn(peak, centre_of(box), box[2:], rate=0.25)
        self.appearance.learn(self.appearance.view(frame, box), box, weight=6)
        self.scale.learn(frame, box, rate=0.5)
        self.proposer.learn(frame, box)

    @property
    def rigidity(self) -> float:
        """From 0 to 1: the filters' peaks are high for a target that keeps its shape."""
        return min(max((self.usual_height - 0.5) / 0.2, 0), 1)

    def _locate(self, frame: Array, expected: Array) -> Peak:
        """One window, and another if that disappoints: where the target last was, or anywhere in the frame."""
        last, window = centre_of(self.box), self._window(expected)
        peak = self.locator.search(frame, window)
        self.usual_height = self.usual_height or max(0.7 * peak.height, 0.1)
        moved = np.hypot(*(expected - last)) > 0.1 * window.size[0]
        if moved and not self.frames_lost and peak.height < 0.7 * self.usual_height:
            peak = max(peak, self.locator.search(frame, self._window(last)), key=lambda one: one.merit)
        weak = self.frames_lost or peak.height < FAINT * self.usual_height
        regrets = self.frames < self.departure_ends and peak.height < 0.85 * self.usual_height
        if self.config.redetection and (weak or regrets):
            self.searches += 1
            place = self._elsewhere(frame, window) if weak else self.departure
            other = self.locator.search(frame, self._window(place))
            better, enough = (1.25, FAINT) if weak else (1.4, STRONG)
            if other.height > max(better * peak.height, enough * self.usual_height):
                return other
        return peak

    def _elsewhere(self, frame: Array, window: Crop) -> Array:
        """By turns, a place on a spiral around the window, and a proposal from the whole frame."""
        if self.searches % 2 and self.frames_lost:
            turn = self.searches // 2
            radius = 0.4 * window.size[0] * math.sqrt(1 + turn % min(4 + self.frames_lost // 2, 16))
            offset = radius * np.array([math.cos(GOLDEN_ANGLE * turn), math.sin(GOLDEN_ANGLE * turn)])
            return (window.centre + offset).clip(0, self.frame_size)
        reach = window.size[0] * (0.7 + 0.05 * self.frames_lost)
        return self.proposer.propose(frame, box_around(window.centre, self.box[2:]), reach, self.colouring)

    def _note_departure(self, box: Array, expected: Array) -> None:
        """A leap may have been to a look-alike, so the place that was left is searched again for a while."""
        self.departure = self.departure + self.motion.shift
        leapt = max(overlap(box, box_around(expected, box[2:])), overlap(box, self.box)) < 0.1
        if leapt and self.frames >= self.departure_ends:
            self.departure, self.departure_ends = expected, self.frames + 16

    def _window(self, centre: Array) -> Crop:
        size = self.box[2:]
        side = max(self.config.search_area * mean_side(size), 1.6 * size.max(), SMALLEST_WINDOW)
        return Crop(centre, np.full(2, side), self.config.search_pixels // 32 * 32)

    def _age(self, frames: float) -> None:
        self.frames += frames
        self.next_look -= frames
        self.looks_left = min(self.looks_left + frames * self.config.look_budget, SAVED_LOOKS)

    def _should_look(self, strength: float, jumped: bool) -> bool:
        """The budget bounds the cost of a frame on average. While lost, half of it is kept for strong peaks."""
        if self.frames_lost:
            wanted = strength > (0.8 * FAINT if self.looks_left > SAVED_LOOKS / 2 else WEAK)
        else:
            wanted = self.next_look <= 0 or strength < WEAK or jumped
        if not wanted or self.looks_left < 1:
            return False
        self.looks_left -= 1
        return True

    def _judge(self, strength: float, look: Look | None, jumped: bool, colour: float) -> float:
        """The score. Every sign is relative to its usual value, which makes scores comparable between videos."""
        doubts = bool(self.frames_lost) + (jumped and self.frames_lost < 15)  # after long, it may be anywhere
        if look:
            presence, likeness = look.presence / self.usual_presence, look.likeness / self.usual_likeness
            margin = 0.5 * min(strength, 1) + 0.5 * min(presence, 1) + min(likeness, 1) - 1.3 - 0.13 * doubts
        else:
            margin = min(strength, 1) - FAINT - 0.3 * doubts
        margin += 0.7 * (min(colour, 1.05) - 1)
        return 1 / (1 + math.exp(-6 * max(margin, -1)))

    def _reshape(self, box: Array, look: Look) -> Array:
        """Move towards the look's box. A rigid target's sudden shrinking is mostly occlusion."""
        rigid = self.rigidity
        change = (edges_of(look.box) - edges_of(box)) * np.clip((look.presence - 0.2) / 0.4, 0, 1) * (1 - 0.4 * rigid)
        shrinking = np.tile(change[2:] < change[:2], 2) & (change * [1, 1, -1, -1] > 0)
        edges = edges_of(box) + change * (1 - 0.5 * rigid * shrinking)
        reshaped = box_between(edges.clip(0, np.tile(self.frame_size, 2)))
        agreement, gap = overlap(reshaped, box), self.config.look_every
        self.next_look = (
            1 if agreement < 0.78 else min(2, gap) if agreement < 0.85 else gap if agreement < 0.96 else 2 * gap
        )
        return reshaped

    def _learn(self, frame: Array, peak: Peak, strength: float, look: Look | None) -> None:
        self.usual_height = max(self.usual_height + 0.05 * (peak.height - self.usual_height), 0.1)
        if look:
            due = self.frames - self.last_lesson >= self.config.lesson_gap or look.likeness < 0.75
            if due and look.presence > 0.6 * self.usual_presence:
                self.last_lesson = self.frames
                self.appearance.learn(look.view, self.box)
                self.proposer.learn(frame, self.box)
            self.scale.learn(frame, self.box, rate=0.075)
            self.colouring.learn(frame, self.box)
            self.usual_presence = max(self.usual_presence + 0.05 * (look.presence - self.usual_presence), 0.3)
            self.usual_likeness += 0.05 * (look.likeness - self.usual_likeness)
        if self.frames - self.last_refit >= (self.config.refit_every if not look else 2 if strength < STRONG else 3):
            self.locator.learn(peak, centre_of(self.box), self.box[2:], self.config.rate)
            self.last_refit = self.frames
