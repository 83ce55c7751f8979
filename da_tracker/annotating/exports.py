"""Tracks as data sets that labelling and training tools open. Each is a folder, and whole whenever a run stops."""

import json
import sqlite3
from collections.abc import Iterator, Mapping
from contextlib import closing
from fractions import Fraction
from pathlib import Path
from xml.sax.saxutils import escape, quoteattr

import cv2
import numpy as np
import yaml
from PIL import Image

from da_tracker.annotating.keyframes import DEFAULT_LABEL
from da_tracker.files import replacing, write_text
from da_tracker.geometry import Array, box_between, edges_of, size_of
from da_tracker.tracker import Result

JPEG_QUALITY = 95


class Export:
    """Text waits in a temporary database until `close`, because the formats group it by other things than time."""

    def __init__(self, folder: Path, labels: Mapping[int, str], rate: Fraction) -> None:
        self._folder, self._rate = folder, rate
        self._labels = {target: label or DEFAULT_LABEL for target, label in sorted(labels.items())}
        self._classes = list(dict.fromkeys(self._labels.values()))
        self._width = self._height = self._last = 0
        self._spool = sqlite3.connect("")
        self._spool.executescript("CREATE TABLE texts (part, text); CREATE INDEX parts ON texts (part)")

    def write(self, number: int, frame: Array, results: Mapping[int, Result], time: float) -> None:
        self._height, self._width = frame.shape[:2]
        self._add(number, frame, {target: result for target, result in results.items() if result.found})
        self._last = number

    def close(self) -> None:
        with closing(self._spool):
            if self._last:
                self._finish()

    def _add(self, number: int, frame: Array, found: Mapping[int, Result]) -> None:
        raise NotImplementedError

    def _finish(self) -> None:
        raise NotImplementedError

    def _keep(self, part: str, text: str) -> None:
        self._spool.execute("INSERT INTO texts VALUES (?, ?)", (part, text))

    def _kept(self, part: str, separator: str = "") -> Iterator[str]:
        rows = self._spool.execute("SELECT text FROM texts WHERE part = ? ORDER BY rowid", (part,))
        return (separator * bool(index) + text for index, (text,) in enumerate(rows))

    def _save(self, name: str, *pieces: str | Iterator[str]) -> None:
        with replacing(self._folder / name) as scratch, scratch.open("w", encoding="utf-8") as file:
            for piece in pieces:
                file.writelines([piece] if isinstance(piece, str) else piece)

    def _save_image(self, name: str, frame: Array) -> None:
        with replacing(self._folder / name) as scratch:
            Image.fromarray(frame).save(scratch, "JPEG", quality=JPEG_QUALITY)

    def _class_of(self, target: int) -> int:
        return self._classes.index(self._labels[target])

    def _edges(self, result: Result) -> Array:
        """Cut to the frame."""
        return edges_of(np.array(result.box)).clip(0, [self._width, self._height] * 2)


class Cvat(Export):
    """CVAT for video 1.1. A track cannot hold masks, so they become a track of polygons, grouped with the boxes'."""

    def __init__(self, folder: Path, labels: Mapping[int, str], rate: Fraction) -> None:
        super().__init__(folder, labels, rate)
        self._showing: dict[tuple[str, int], str] = {}
        self._tracks: set[tuple[str, int]] = set()

    def _add(self, number: int, frame: Array, found: Mapping[int, Result]) -> None:
        shapes = {}
        for target, result in found.items():
            shapes["box", target] = 'xtl="{:.2f}" ytl="{:.2f}" xbr="{:.2f}" ybr="{:.2f}"'.format(*self._edges(result))
            if result.mask is not None:
                shapes["polygon", target] = f'points="{";".join(f"{x:g},{y:g}" for x, y in outline(result.mask))}"'
        for (kind, target), shape in {**self._showing, **shapes}.items():
            state = f'frame="{number - 1}" keyframe="1" outside="{(kind, target) not in shapes:d}" occluded="0"'
            self._keep(f"{kind} {target}", f'    <{kind} {state} {shape} z_order="0"/>\n')
        self._showing = shapes
        self._tracks.update(shapes)

    def _finish(self) -> None:
        labels = "".join(f"<label><name>{escape(name)}</name><attributes/></label>" for name in self._classes)
        pieces: list[str | Iterator[str]] = [
            '<?xml version="1.0" encoding="utf-8"?>\n<annotations>\n  <version>1.1</version>\n  <meta><task>\n'
            f"    <size>{self._last}</size><mode>interpolation</mode>"
            f"<start_frame>0</start_frame><stop_frame>{self._last - 1}</stop_frame>\n    <labels>{labels}</labels>\n"
            f"    <original_size><width>{self._width}</width><height>{self._height}</height></original_size>\n"
            "  </task></meta>\n"
        ]
        for kind, target in sorted(self._tracks):
            number = target - 1 + max(self._labels) * (kind == "polygon")
            group = f' group_id="{target}"' * (("polygon", target) in self._tracks)
            opening = f'  <track id="{number}" label={quoteattr(self._labels[target])} source="auto"{group}>\n'
            pieces += [opening, self._kept(f"{kind} {target}"), "  </track>\n"]
        self._save("annotations.xml", *pieces, "</annotations>\n")


class Coco(Export):
    _count = 0

    def _add(self, number: int, frame: Array, found: Mapping[int, Result]) -> None:
        name = f"{_stem(number)}.jpg"
        self._save_image(f"images/default/{name}", frame)
        self._keep(
            "images", json.dumps({"id": number, "file_name": name, "width": self._width, "height": self._height})
        )
        for target, result in found.items():
            self._count += 1
            box, mask = box_between(self._edges(result)), result.mask
            annotation = {
                "id": self._count,
                "image_id": number,
                "category_id": self._class_of(target) + 1,
                "bbox": box.round(2).tolist(),
                "area": round(float(box[2:].prod() if mask is None else mask.sum()), 2),
                "segmentation": [] if mask is None else _run_lengths(mask),
                "iscrowd": 0,
                "attributes": {"track_id": target},
            }
            self._keep("annotations", json.dumps(annotation))

    def _finish(self) -> None:
        classes = [{"id": index, "name": name, "supercategory": ""} for index, name in enumerate(self._classes, 1)]
        self._save(
            "annotations/instances_default.json",
            f'{{"info": {{}}, "licenses": [], "categories": {json.dumps(classes)},\n"images": [\n',
            self._kept("images", ",\n"),
            '],\n"annotations": [\n',
            self._kept("annotations", ",\n"),
            "]}\n",
        )


class Yolo(Export):
    """Ultralytics' layout. With masks, the rows are polygons, as its segmentation models want them."""

    def _add(self, number: int, frame: Array, found: Mapping[int, Result]) -> None:
        rows = []
        for target, result in found.items():
            corners = self._edges(result).reshape(2, 2)
            points = [corners.mean(0), corners[1] - corners[0]] if result.mask is None else outline(result.mask)
            values = " ".join(f"{value:.6f}" for value in (np.array(points) / size_of(frame)).ravel())
            rows.append(f"{self._class_of(target)} {values}\n")
        write_text(self._folder / f"labels/train/{_stem(number)}.txt", "".join(rows))
        self._save_image(f"images/train/{_stem(number)}.jpg", frame)

    def _finish(self) -> None:
        settings = {"train": "images/train", "val": "images/train", "names": dict(enumerate(self._classes))}
        self._save("data.yaml", yaml.safe_dump(settings, allow_unicode=True, sort_keys=False))


class Mot(Export):
    """MOTChallenge's ground truth, with the list of labels that CVAT adds."""

    def _add(self, number: int, frame: Array, found: Mapping[int, Result]) -> None:
        self._save_image(f"img1/{number:06}.jpg", frame)
        for target, result in found.items():
            box = ",".join(f"{value:.2f}" for value in result.box)
            self._keep("rows", f"{number},{target},{box},1,{self._class_of(target) + 1},1\n")

    def _finish(self) -> None:
        self._save("gt/gt.txt", self._kept("rows"))
        self._save("gt/labels.txt", *(f"{name}\n" for name in self._classes))
        self._save(
            "seqinfo.ini",
            f"[Sequence]\nname=sequence\nimDir=img1\nframeRate={round(self._rate)}\nseqLength={self._last}\n"
            f"imWidth={self._width}\nimHeight={self._height}\nimExt=.jpg\n",
        )


EXPORTS: dict[str, type[Export]] = {"cvat": Cvat, "coco": Coco, "yolo": Yolo, "mot": Mot}


def outline(mask: Array) -> Array:
    """One polygon (N, 2) around all of a mask's parts, joined by bridges of no width. Holes are filled."""
    x, y, w, h = cv2.boundingRect(mask.astype(np.uint8))
    # Contours run through pixels' centres. On the grid of their corners, they run along the mask's edge instead.
    corners = cv2.dilate(np.pad(mask[y : y + h, x : x + w], (0, 1)).astype(np.uint8), np.ones((2, 2), np.uint8))
    parts = [part[:, 0] for part in cv2.findContours(corners, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0]]
    polygon, *others = sorted(parts, key=len, reverse=True) or [np.zeros((3, 2), int)]
    for part in others:
        here, there = divmod(int(np.square(polygon[:, None] - part).sum(2).argmin()), len(part))
        polygon = np.concatenate([polygon[: here + 1], part[there:], part[: there + 1], polygon[here:]])
    return np.add(polygon, (x, y))


def _run_lengths(mask: Array) -> dict[str, object]:
    """COCO's: down the columns, beginning with the background."""
    changes = np.flatnonzero(np.diff(mask.ravel("F"), prepend=False))
    return {"size": mask.shape, "counts": np.diff(changes, prepend=0, append=mask.size).tolist()}


def _stem(number: int) -> str:
    """What CVAT calls this frame of a video, so that it can match the files to a task."""
    return f"frame_{number - 1:06}"
