"""The studio's web application: the page's files, and a route for each thing that the page can do."""

import errno
import re
import uuid
from pathlib import Path
from typing import Annotated, Any, Literal
from urllib.parse import urlencode

import numpy as np
from fastapi import FastAPI, Query, Request, Response
from fastapi.concurrency import run_in_threadpool
from fastapi.responses import FileResponse
from pydantic import BaseModel

from voxkiln.runtime import Speech
from voxkiln.runtime.errors import InputError, VoxkilnError
from voxkiln.runtime.serve.errors import ApiError
from voxkiln.runtime.serve.hosts import HostGuard
from voxkiln.runtime.serve.limits import Limits
from voxkiln.train.review.entries import Entry
from voxkiln.train.review.page import STYLE, entry_html
from voxkiln.train.review.sounds import playable_copy, stamp_of
from voxkiln.train.studio.access import TokenGuard
from voxkiln.train.studio.editing.table import Conflict
from voxkiln.train.studio.jobs import as_typed
from voxkiln.train.studio.studio import Edit, JobName, Studio
from voxkiln.train.studio.takes import LONGEST_TAKE_SECONDS

FILES = {file.name: file for file in (*Path(__file__).with_name("web").iterdir(), STYLE)}
# Windows may have another type for these in its registry, which a browser would then refuse.
MEDIA_TYPES = {".html": "text/html", ".js": "text/javascript", ".css": "text/css"}
SHOWN = {
    "attention": ("doubtful", "rejected"),
    "left-out": ("left out",),
    "all": ("doubtful", "rejected", "fine"),
    "fine": ("fine",),
}
ENTRIES_AT_ONCE = 30
LARGEST_UPLOAD_BYTES, UPLOAD_SECONDS = 20_000_000_000, 3600
_REPORT_POLICY = "sandbox; default-src 'none'; style-src 'unsafe-inline'; media-src data:; img-src data:"


class EditBody(BaseModel):
    action: Edit
    key: str
    # The text that the page showed, so that a newer one is never overwritten unseen.
    seen: str
    text: str = ""


class TextBody(BaseModel):
    text: str


class SegmentBody(BaseModel):
    recording: str
    text: str | None = None
    speaker: str | None = None


class BuildBody(BaseModel):
    method: str
    more: str = ""


def create_app(studio: Studio, token: str) -> FastAPI:
    app = FastAPI(openapi_url=None)
    app.state.limits = Limits(stall_seconds=UPLOAD_SECONDS)
    app.add_middleware(TokenGuard, token)
    app.add_middleware(HostGuard, ())
    _add_review(app, studio)
    _add_recording(app, studio)
    _add_building(app, studio)

    @app.get("/state")
    def state() -> dict[str, Any]:
        return studio.state()

    @app.post("/language")
    def set_language(body: TextBody) -> None:
        studio.set_language(body.text)

    @app.post("/stop")
    def stop(job: JobName) -> None:
        if job in studio.jobs:
            studio.jobs[job].stop()

    @app.get("/")
    @app.get("/{name}")
    def page_file(name: str = "index.html") -> Response:
        if name not in FILES:
            return Response(status_code=404)
        return FileResponse(FILES[name], media_type=MEDIA_TYPES[FILES[name].suffix])

    @app.exception_handler(VoxkilnError)
    def refuse(request: Request, error: VoxkilnError) -> Response:
        status, code = (409, "conflict") if isinstance(error, Conflict) else (400, "invalid_input")
        return ApiError(status, code, str(error).replace(f"{studio.scratch}", "")).reply(request.scope["path"])

    @app.exception_handler(OSError)
    def fail(request: Request, error: OSError) -> Response:
        is_full = error.errno in (errno.ENOSPC, errno.EDQUOT)
        cause = "The disk is full. Make room, and try again." if is_full else str(error)
        return ApiError(507, "not_saved", f"Nothing was changed. {cause}").reply(request.scope["path"])

    return app


def _item(studio: Studio, key: str, entry: Entry) -> dict[str, Any]:
    stamp = stamp_of(entry.audio)
    sound = f"audio?{urlencode({'key': key, 'stamp': stamp})}" if stamp else None
    html = entry_html(entry, sound, studio.language, editable=not studio.review.read_only)
    facts = {"id": entry.id, "text": entry.text, "heard": entry.heard, "status": entry.status, "origin": entry.origin}
    return facts | {"key": key, "sound": sound, "html": html}


def _item_of(studio: Studio, key: str | None) -> dict[str, Any] | None:
    return _item(studio, key, entry) if key and (entry := studio.review.entries().get(key)) else None


def _add_review(app: FastAPI, studio: Studio) -> None:
    @app.get("/clips")
    def clips(
        show: Literal["attention", "left-out", "all", "fine"] = "all",
        search: str = "",
        start: Annotated[int, Query(ge=0)] = 0,
        count: Annotated[int, Query(ge=1, le=1000)] = ENTRIES_AT_ONCE,
    ) -> dict[str, Any]:
        found = [
            (key, entry)
            for key, entry in studio.review.entries().items()
            if entry.status in SHOWN[show] and search.casefold() in f"{entry.id} {entry.text}".casefold()
        ]
        items = [_item(studio, *pair) for pair in found[start : start + count]]
        return {"total": len(found), "items": items}

    @app.get("/clip")
    def clip(key: str) -> dict[str, Any] | None:
        return _item_of(studio, key)

    @app.get("/audio")
    def audio(key: str) -> Response:
        copy = playable_copy(studio.review.entry(key).audio or "", studio.scratch / "sounds")
        return FileResponse(copy, media_type="audio/flac")

    @app.post("/edit")
    def edit(body: EditBody) -> dict[str, Any] | None:
        return _item_of(studio, studio.edit(body.action, body.key, body.seen, body.text))

    @app.post("/undo")
    def undo(number: int) -> None:
        studio.undo(number)

    @app.post("/check")
    def check() -> None:
        studio.check()


def _add_recording(app: FastAPI, studio: Studio) -> None:
    uploads: dict[str, Path] = {}

    def uploaded(name: str) -> Path:
        if name not in uploads:
            raise InputError("That file has not arrived. Choose it again.")
        return uploads[name]

    @app.get("/sentences")
    def sentences() -> dict[str, Any]:
        return studio.offer()

    @app.post("/sentences")
    def use_sentences(upload: str) -> None:
        studio.use_sentences(uploaded(upload))

    @app.post("/takes")
    async def record(
        request: Request,
        rate: Annotated[int, Query(ge=8000, le=384_000)],
        text: str,
        speaker: str = "",
        key: str = "",
        seen: str = "",
    ) -> dict[str, Any] | None:
        """The body is mono samples as 32-bit floats. `key` and `seen` name a row to record again."""
        body = bytearray()
        async for piece in request.stream():
            body += piece
            if len(body) > 4 * rate * (LONGEST_TAKE_SECONDS + 2):
                break
        take = Speech(np.frombuffer(body, "<f4", len(body) // 4), rate)
        again = (key, seen) if key else None
        return await run_in_threadpool(lambda: _item_of(studio, studio.record(take, text, speaker or None, again)))

    @app.post("/uploads")
    async def upload(request: Request, name: str) -> str:
        """Keep a file until the studio closes, under its own name, which the clips are then named after."""
        (folder := studio.scratch / uuid.uuid4().hex).mkdir()
        with (path := folder / (re.sub(r"[^\w.-]+", "_", name)[-60:].strip(".") or "file")).open("wb") as file:
            async for piece in request.stream():
                if file.tell() > LARGEST_UPLOAD_BYTES:
                    raise InputError(f"{name} has over {LARGEST_UPLOAD_BYTES / 1e9:.0f} GB, which is the limit.")
                await run_in_threadpool(file.write, piece)
        uploads[folder.name] = path
        return folder.name

    @app.post("/segment")
    def segment(body: SegmentBody) -> None:
        studio.segment(uploaded(body.recording), uploaded(body.text) if body.text else None, body.speaker)


def _add_building(app: FastAPI, studio: Studio) -> None:
    @app.get("/command")
    def command(method: str, more: str = "") -> str:
        return as_typed(studio.build_words(method, more))

    @app.post("/build")
    def build(body: BuildBody) -> None:
        studio.build(body.method, body.more)

    @app.post("/say")
    def say(body: TextBody) -> Response:
        return Response(studio.voice.say(body.text), media_type="audio/wav")

    @app.get("/report")
    def report() -> Response:
        if (newest := studio.voice.newest()) is None or not (page := newest[0] / "report.html").is_file():
            raise InputError("There is no report yet. Build a voice first.")
        return FileResponse(page, media_type="text/html", headers={"Content-Security-Policy": _REPORT_POLICY})
