"""Draws the pictures in docs/images. The plot reads its points from the first table of docs/measurements.md."""

import re
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure
from PIL import Image

from da_tracker import Tracker
from da_tracker.geometry import Crop, centre_of, filled
from da_tracker.parts.separation import target_mask
from da_tracker.video.demo import demo_clip
from da_tracker.video.overlay import draw

DOCS = Path(__file__).parents[1] / "docs"


def demo():
    frames, boxes, _ = zip(*demo_clip(), strict=True)
    tracker = Tracker()
    results = [tracker.init(frames[0], boxes[0]), *map(tracker.step, frames[1:])]
    pictures = [Image.fromarray(draw(frames[i], {1: results[i]})).resize((400, 225)) for i in range(0, len(frames), 3)]
    pictures[0].save(DOCS / "images/demo.webp", save_all=True, append_images=pictures[1:], duration=100, quality=45)


def separation():
    frame, box, _ = next(demo_clip())
    crop = Crop(centre_of(box), np.full(2, 1.3 * box[2:].max()), 220)
    kept = filled(box, frame.shape), target_mask(frame, box)
    panels = [crop.cut(np.where(mask[..., None], frame, frame // 4)) for mask in kept]
    Image.fromarray(np.hstack(panels)).save(DOCS / "images/separation.png")


def accuracy_against_speed():
    table = re.search(r"(^\|.*\n)+", (DOCS / "measurements.md").read_text(), re.MULTILINE)[0]
    figure = Figure(figsize=(6, 3.6), layout="constrained")
    axes = figure.add_subplot(xscale="log", xlabel="Frames per second on 2 CPU cores", ylabel="AUC on 92 sequences")
    for row in table.splitlines()[2:]:
        name, auc, *_, fps = (cell.strip() for cell in row.strip("|").split("|"))
        if re.fullmatch(r"[\d.]+", fps):
            axes.scatter(float(fps), float(auc), color="#0072b2" if "`" in name else "#888888")
            axes.annotate(
                name.strip("`"), (float(fps), float(auc)), xytext=(-6, -3), textcoords="offset points", ha="right"
            )
    axes.set_xticks([25, 50, 100, 200], ["25", "50", "100", "200"])
    axes.minorticks_off()
    axes.margins(0.18, 0.1)
    axes.grid(alpha=0.3)
    figure.savefig(DOCS / "images/accuracy-speed.png", dpi=110)


if __name__ == "__main__":
    demo()
    separation()
    accuracy_against_speed()
