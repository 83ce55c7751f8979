"""The default tracker's settings, and its three presets."""

from dataclasses import dataclass

from da_tracker.algorithms.contract import Start
from da_tracker.algorithms.dual import segmentation
from da_tracker.algorithms.dual.masks import Masker, SegmentedMasks, TokenMasks
from da_tracker.algorithms.dual.segmentation import Segmenter
from da_tracker.algorithms.dual.target import DualTarget
from da_tracker.networks import catalogue
from da_tracker.runtime.blueprint import Blueprint
from da_tracker.runtime.loading import Runtime
from da_tracker.settings import within

_BOX_CONTEXT, _MASK_CONTEXT = 1.9, 1.4
"""The segmenter's crop, in the box's sides. To place a box it must see where the target has grown."""


@dataclass(frozen=True)
class DualConfig:
    search_pixels: int = within(128, 96, 384)
    """Side of the filters' patch, rounded down to a multiple of 32."""
    search_area: float = within(4.2, 2.5, 8)
    """Side of the filters' window, in target sides."""
    rate: float = within(0.03, 0.001, 0.5)
    """The weight of each new sample in the filters' memory."""
    refit_every: int = within(5, 1, 100)
    """The most frames between two refits of the filters."""
    glances: int = within(5, 0, 100)
    """The most frames in a row that a template match follows, while the target hardly changes."""
    cells: int = within(8, 6, 24)
    """DINOv2's tokens a side."""
    depth: int = within(9, 3, 12)
    """Its transformer blocks."""
    look_every: int = within(5, 1, 100)
    """Frames between verifications. The gap shrinks to 1 while the box changes, and triples while it holds."""
    tolerance: float = within(0.16, 0.001, 1)
    """The box counts as changing if a verification corrects it by more than this much of its overlap."""
    look_budget: float = within(0.4, 0, 1)
    """The most verifications per frame, on average. It is higher for a while after a loss."""
    routine_looks: int = within(2, 0, 100)
    """The most verifications in a row that ask only the network that suits the target."""
    lesson_gap: int = within(6, 1, 100)
    """A familiar view of the target is learned at most this often, in frames. Each update can add drift."""
    matching: bool = True
    """Use matched parts for the box, beside the tokens' extent."""
    redetection: bool = True
    """Search for a lost target, and audit one that is found."""
    segmentation: bool = True
    """Use SAM 2.1, which was trained on video. Without it, boxes and masks come from still-image networks alone."""
    segment_cells: int = within(10, 6, 32)
    """SAM's tokens a side for the box, rounded down to an even number."""
    segment_depth: int = within(10, 8, 12)
    """The blocks of SAM's encoder that run."""
    memories: int = within(3, 2, 7)
    """The frames that SAM remembers."""
    mask_cells: int = within(12, 6, 32)
    """Tokens a side for the masks."""
    mask_every: int = within(1, 1, 100)
    """The networks make one mask in this many. The others move with the box."""

    def networks(self, masks: bool) -> list[Blueprint]:
        tokens = catalogue.tokens(self.cells, self.depth)
        blueprints = [catalogue.pyramid(self.search_pixels // 32 * 32), catalogue.HISTOGRAMS, tokens]
        if not self.segmentation:
            return blueprints + [catalogue.tokens(self.mask_cells, self.depth)] * masks
        sizes = [self.segment_cells] + [self.mask_cells] * masks
        return blueprints + [part for cells in sizes for part in segmentation.networks(self._sam(cells), self.memories)]

    def segmenter(self, runtime: Runtime, start: Start) -> Segmenter | None:
        if not self.segmentation:
            return None
        return Segmenter(runtime, self._sam(self.segment_cells), self.memories, _BOX_CONTEXT, start)

    def masker(self, runtime: Runtime, start: Start) -> Masker:
        """It has models of its own, so masks never change the boxes."""
        if self.segmentation:
            return SegmentedMasks(
                Segmenter(runtime, self._sam(self.mask_cells), self.memories, _MASK_CONTEXT, start), self.mask_every
            )
        return TokenMasks(runtime.network(catalogue.tokens(self.mask_cells, self.depth)), self.mask_every, start)

    def start(self, runtime: Runtime, start: Start) -> DualTarget:
        return DualTarget(self, runtime, start)

    def _sam(self, cells: int) -> catalogue.Sam:
        return catalogue.Sam(cells // 2 * 2, self.segment_depth)


FAST = DualConfig(
    search_pixels=128,
    search_area=4.0,
    refit_every=8,
    look_every=8,
    look_budget=0.15,
    segmentation=False,
    mask_cells=8,
    mask_every=4,
)
BALANCED = DualConfig()
ACCURATE = DualConfig(
    search_pixels=160,
    glances=2,
    cells=12,
    look_every=2,
    tolerance=0.08,
    look_budget=1,
    routine_looks=0,
    segment_cells=14,
    memories=6,
    mask_cells=16,
)
