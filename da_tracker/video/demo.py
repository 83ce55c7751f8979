"""A clip with known ground truth, animated from photographs that scikit-image ships."""

from collections.abc import Iterator

import cv2
import numpy as np
from skimage import data

from da_tracker.geometry import Array, bounds_of

_HEAD_OUTLINE = [
    (196, 20), (232, 14), (268, 26), (291, 58), (295, 96), (280, 128), (265, 152), (248, 172), (224, 180),
    (198, 170), (180, 148), (166, 122), (152, 92), (156, 56), (172, 32),
]  # fmt: skip


def demo_clip(
    count: int = 150, size: tuple[int, int] = (640, 360), zoom: float = 1
) -> Iterator[tuple[Array, Array, Array]]:
    """Frame, true box and true mask: the astronaut's head flies, turns and grows over a panning coffee cup."""
    width, height = size
    head = data.astronaut()
    matte = cv2.GaussianBlur(cv2.fillPoly(np.zeros((512, 512), np.float32), [np.array(_HEAD_OUTLINE)], (1,)), (5, 5), 0)
    backdrop = cv2.resize(data.coffee(), (round(1.2 * width), round(1.2 * height)), interpolation=cv2.INTER_CUBIC)
    for index in range(count):
        phase = 2 * np.pi * index / 150
        left, top = round(0.1 * width * (1 + np.sin(phase))), round(0.1 * height * (1 + np.cos(2 * phase)))
        scene = backdrop[top : top + height, left : left + width]
        scale = zoom * height / 360 * (0.55 + 0.17 * np.sin(phase))
        placing = cv2.getRotationMatrix2D((224, 97), 18 * np.sin(2 * phase), scale)
        placing[:, 2] += width * (0.5 - 0.33 * np.cos(phase)) - 224, height * (0.5 + 0.24 * np.sin(2 * phase)) - 97
        cover = cv2.warpAffine(matte, placing, size)
        frame = cv2.blendLinear(cv2.warpAffine(head, placing, size), scene, cover, 1 - cover)
        yield frame, bounds_of(cover > 0.5), cover > 0.5
