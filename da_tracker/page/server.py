"""The page's routes. All lie under a random token, and only the loopback address is listened on."""

import logging
import secrets
import shutil
import socket
import tempfile
from collections.abc import Iterator
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from typing import Any

from flask import Flask, Response, abort, jsonify, request, send_file
from werkzeug.exceptions import NotFound
from werkzeug.middleware.dispatcher import DispatcherMiddleware
from werkzeug.serving import BaseWSGIServer, make_server

from da_tracker.annotating.exports import EXPORTS
from da_tracker.annotating.keyframes import Keyframe
from da_tracker.errors import TrackerError, legible
from da_tracker.page import views
from da_tracker.page.project import Project
from da_tracker.video.outputs import RowWriter

HOST = "127.0.0.1"
MAX_REQUEST_BYTES = 4096
_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; img-src data:; frame-ancestors 'none'",
    "Referrer-Policy": "no-referrer",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-store",
}


def create_server(project: Project, title: str, port: int) -> tuple[BaseWSGIServer, str]:
    """The server, listening but not yet serving, and the page's URL. Port 0 is any free one."""
    token = secrets.token_urlsafe(18)
    refusal = NotFound("Open the whole address that da-tracker annotate printed. It changes at every start.")
    site = DispatcherMiddleware(refusal, {f"/{token}": _application(project, title)})
    logging.getLogger("werkzeug").setLevel(logging.WARNING)  # its log of requests would repeat the token
    try:
        with socket.create_server((HOST, port)) as listener:
            server = make_server(HOST, port, site, threaded=True, fd=listener.fileno())
    except OSError as error:
        raise TrackerError(f"cannot listen on port {port}: it is in use or reserved, so pass another --port") from error
    return server, f"http://{HOST}:{server.port}/{token}/"


def _application(project: Project, title: str) -> Flask:
    app = Flask(__name__)
    app.config["MAX_CONTENT_LENGTH"] = MAX_REQUEST_BYTES
    frame_route = f"<int(min=1, max={project.tracks.length}):number>"

    def state(**more: object) -> Response:
        return jsonify(title=title, **views.overview(project), **more)

    @app.after_request
    def guard(response: Response) -> Response:
        response.headers.update(_HEADERS)
        return response

    @app.errorhandler(TrackerError)
    @app.errorhandler(OSError)
    def refuse(error: Exception) -> tuple[str, int, dict[str, str]]:
        return legible(str(error)), 400, {"Content-Type": "text/plain; charset=utf-8"}

    @app.get("/")
    def page() -> Response:
        return app.send_static_file("index.html")

    @app.get("/state")
    def overview() -> Response:
        return state()

    @app.get(f"/frames/{frame_route}")
    def frame(number: int) -> Response:
        data, time = project.previews.jpeg(number, "full" in request.args)
        return Response(data, mimetype="image/jpeg", headers={"Frame-Time": f"{time:.3f}"})

    @app.get(f"/boxes/{frame_route}")
    def boxes(number: int) -> Response:
        return jsonify(views.boxes_in(project, number))

    @app.put(f"/targets/<int:target>/keyframes/{frame_route}")
    def set_keyframe(target: int, number: int) -> Response:
        """The region is a box, a point, or null for an absence."""
        region = _field("region", list | None)
        if region and len(region) == 2:
            region = project.box_at(number, region)
        new = Keyframe(number, target, region, origin=f"frame {number}")
        project.edit(lambda keys: [*(key for key in keys if (key.id, key.frame) != (target, number)), new], number)
        return state()

    @app.delete("/targets/<int:target>")
    @app.delete(f"/targets/<int:target>/keyframes/{frame_route}")
    def remove(target: int, number: int | None = None) -> Response:
        project.edit(
            lambda keys: [key for key in keys if key.id != target or number not in (None, key.frame)], number or 1
        )
        return state()

    @app.put("/targets/<int:target>/label")
    def rename(target: int) -> Response:
        label = _field("label", str)

        def renamed(keys: list[Keyframe]) -> Iterator[Keyframe]:
            return (replace(key, label=label, origin="the name") if key.id == target else key for key in keys)

        project.edit(renamed, 1)
        return state()

    @app.post("/undo")
    def undo() -> Response:
        project.undo()
        return state()

    @app.get("/export/<name>")
    def export(name: str) -> Response:
        if name != "csv" and name not in EXPORTS:
            abort(404)
        return _exported(project, name, "masks" in request.args)

    return app


def _field(name: str, kind: Any) -> Any:
    body = request.get_json()
    if not isinstance(body, dict) or name not in body or not isinstance(body[name], kind):
        raise TrackerError(f"the request needs a {name}")
    return body[name]


def _exported(project: Project, name: str, masks: bool) -> Response:
    """The very boxes that the page shows. One file comes as it is, and several as a ZIP archive."""
    tracks, rows = project.tracks, dict(project.rows)
    if project.waiting() or not tracks.keyframes:
        raise TrackerError("there are no finished tracks to export yet")
    with tempfile.TemporaryDirectory() as scratch:
        (folder := Path(scratch, name)).mkdir()
        writer = (
            RowWriter(folder / "tracks.csv", name)
            if name == "csv"
            else EXPORTS[name](folder, tracks.labels, tracks.source.rate)
        )
        with closing(writer):
            for frame, results in tracks.steps({**project.arguments, "masks": masks}, filled=rows):
                writer.write(frame.number, frame.pixels, results, frame.time)
        files = list(folder.iterdir())
        path = files[0] if len(files) == 1 else Path(shutil.make_archive(str(folder), "zip", folder))
        copy = tempfile.TemporaryFile()  # noqa: SIM115 (the response closes it, after the folder has gone)
        with path.open("rb") as file:
            shutil.copyfileobj(file, copy)
    copy.seek(0)
    return send_file(copy, as_attachment=True, download_name=path.name)
