"""Each network's blueprint, and the revision of its weights. Unlike its neighbours, this file imports no torch."""

from dataclasses import dataclass, replace

from da_tracker.runtime.blueprint import Blueprint

MOBILENET, DINO, SAM = "mobilenetv3_large_100.ra_in1k", "vit_small_patch14_dinov2.lvd142m", "sam2.1-hiera-tiny"
RESNET = "resnet18.tv_in1k"
PINNED = {
    MOBILENET: ("timm", "96f46a1c52932f27492dff66c72378eb99b443a7"),
    DINO: ("timm", "4610ca143709d58a633b6397a74412c2c3842454"),
    SAM: ("facebook", "de431c4043854a71d8101e17995dfe596bf101a5"),
    RESNET: ("timm", "bbd144b3e5565108aad885f145491d11bc6ce807"),
}
"""The publisher on the Hugging Face hub, and the commit."""

DINO_STRIDE, SAM_STRIDE = 14, 16
_STAGES_STRIDE, _STAGES_MOST_CHANNELS = 8, 512
HISTOGRAMS = Blueprint("histograms", brief=True)


def pyramid(pixels: int) -> Blueprint:
    return Blueprint("pyramid", MOBILENET, inputs=((pixels, pixels, 3),), brief=True)


def tokens(cells: int, depth: int) -> Blueprint:
    patch = DINO_STRIDE * cells, DINO_STRIDE * cells, 3
    return Blueprint("tokens", DINO, (("cells", cells), ("depth", depth)), (patch,), int8=True, paired=True)


def stages(backbone: str) -> Blueprint:
    return Blueprint("stages", backbone, int8=backbone.startswith("resnet"))  # the others are untested in 8 bits


def saliency(backbone: str, cells: int) -> Blueprint:
    pixels = _STAGES_STRIDE * cells
    inputs = (pixels, pixels, 3), (cells, cells, _STAGES_MOST_CHANNELS)
    return Blueprint("saliency", backbone, (("pixels", pixels),), inputs)


@dataclass(frozen=True)
class Sam:
    """The parts of SAM 2.1, for patches of `cells` tokens a side. That number is even."""

    cells: int
    depth: int = 12
    """The encoder's blocks."""

    @property
    def pixels(self) -> int:
        return SAM_STRIDE * self.cells

    def encoder(self) -> Blueprint:
        return self._part("encoder", (self.pixels, self.pixels, 3), depth=self.depth)

    def decoder(self, prompt: str) -> Blueprint:
        points = 2 if prompt == "box" else 1, 2
        return replace(self._part("decoder", *self._features(), points, prompt=prompt), brief=prompt == "box")

    def memory_attention(self, slots: int) -> Blueprint:
        memories = slots, self.cells**2 + 4, 64
        return replace(self._part("memory_attention", *self._features(), memories, slots=slots), paired=True)

    def memory_encoder(self) -> Blueprint:
        mask = self.pixels, self.pixels
        return replace(self._part("memory_encoder", self._features()[0], mask, (256,)), brief=True)

    def _features(self) -> list[tuple[int, int]]:
        return [(self.cells**2, 256), (4 * self.cells**2, 64), (16 * self.cells**2, 32)]

    def _part(self, module: str, *inputs: tuple[int, ...], **options: object) -> Blueprint:
        return Blueprint(f"sam2.{module}", SAM, (("cells", self.cells), *options.items()), inputs, int8=True)
