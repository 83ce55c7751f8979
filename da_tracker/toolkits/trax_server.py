"""The TraX server that vot-toolkit starts. `vot_registry` lists the variables that configure it."""

import os
import sys
from pathlib import Path
from typing import Any

import numpy as np
import trax

from da_tracker.errors import TrackerError
from da_tracker.geometry import Array, bounds_of, polygon_bounds
from da_tracker.group import TrackerGroup
from da_tracker.inputs import as_pixels
from da_tracker.runtime.graphs import cache_folder
from da_tracker.toolkits.vot_registry import Options, serving_workspace
from da_tracker.toolkits.vot_results import describe, passed_over_sequences, set_stale_aside
from da_tracker.tracker import Result


def main() -> None:
    _keep_stray_output_out()
    options, workspace, failure = Options.read(os.environ), serving_workspace(), None
    try:
        TrackerGroup(**options.arguments())  # loading before the handshake is not under the toolkit's timeout
        stale = set_stale_aside(workspace, options) if workspace else []
    except Exception as error:
        failure = error
    regions = [trax.Region.RECTANGLE, trax.Region.POLYGON, trax.Region.MASK]
    with trax.Server(regions, [trax.Image.PATH], tracker_name="da_tracker", multiobject=True) as server:
        try:
            if failure:
                server.wait()
                raise failure
            _serve(server, options, workspace, stale)
        except Exception as error:  # the toolkit shows this reason to the user, but only ASCII survives the pipe
            raise RuntimeError(f"{error} (log: {_log_file()})".encode("ascii", "replace").decode()) from error


def _serve(server: Any, options: Options, workspace: Path | None, stale: list[Path]) -> None:
    arguments = options.arguments()
    group = TrackerGroup(**arguments)
    while (request := server.wait()).type != trax.TraxStatus.QUIT:
        frame = as_pixels(path := Path(request.image["color"].path()))
        if stale and workspace and passed_over_sequences(workspace, path):
            raise TrackerError(f"{describe(stale)}: run vot evaluate again")
        regions = [region for region, _ in request.objects or []]
        if request.type == trax.TraxStatus.INITIALIZE:
            group = TrackerGroup(**arguments, masks=any(region.type == trax.Region.MASK for region in regions))
        group.step(frame)
        for region in regions:
            group.add(frame, _from_trax(region, frame))
        server.status([_to_trax(result, options.absent == "empty") for result in group.results.values()])


def _from_trax(region: Any, frame: Array) -> Array:
    if region.type == trax.Region.RECTANGLE:
        return np.array(region.bounds())
    if region.type == trax.Region.POLYGON:
        corners = np.array([region.get(index) for index in range(region.size())])
        return corners if len(corners) > 2 else polygon_bounds(corners)
    if region.type != trax.Region.MASK:
        raise TrackerError("the toolkit started a target without a region")
    mask = np.zeros(frame.shape[:2], dtype=bool)
    points = np.argwhere(region.array()) + region.offset()[::-1]
    mask[*points[((points >= 0) & (points < mask.shape)).all(1)].T] = True
    return mask


def _to_trax(result: Result, empty_when_absent: bool) -> tuple[Any, dict[str, float]]:
    if empty_when_absent and not result.found:
        region = trax.Rectangle.create(0, 0, 0, 0)
    elif result.mask is None or not result.mask.any():
        region = trax.Rectangle.create(*result.box)
    else:
        x, y, w, h = map(int, bounds_of(result.mask))
        region = trax.Mask.create(np.ascontiguousarray(result.mask[y : y + h, x : x + w], dtype=np.uint8), x, y)
    return region, {"confidence": result.score}


def _log_file() -> str:
    return str(cache_folder() / "trax.log")


def _keep_stray_output_out() -> None:
    """Give TraX a private copy of standard output, and send everything else that is printed to a log."""
    if "TRAX_SOCKET" in os.environ:
        return
    cache_folder().mkdir(parents=True, exist_ok=True)
    sys.stdout.flush()
    os.environ.update(TRAX_IN="0", TRAX_OUT=str(os.dup(1)))
    with open(_log_file(), "ab") as log:
        os.dup2(log.fileno(), 1)
        os.dup2(log.fileno(), 2)


if __name__ == "__main__":
    main()
