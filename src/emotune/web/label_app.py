"""The server behind the labelling page."""

import math
import os
from itertools import takewhile
from pathlib import Path
from typing import Annotated, Any, Literal

from fastapi import Depends, FastAPI, Query, Request, Response
from pydantic import BaseModel
from starlette.background import BackgroundTask

from emotune.audio.decode import as_wav
from emotune.formats.label_file import LabelConflictError
from emotune.labelling.session import Entry, Labelling, UnknownClipError
from emotune.model_file import write_model
from emotune.records.clips import Clip
from emotune.records.errors import AudioError, CorpusError, OptionError
from emotune.web.access import Access
from emotune.web.admission import bounded_body
from emotune.web.site import Json, make_site

PLAYED_SECONDS, SECONDS_AROUND = 120, 8
_UNUSABLE_NAMED = 50
_MAX_BODY = 100_000
_STATUSES: dict[type[Exception], int] = {
    UnknownClipError: 404,
    LabelConflictError: 409,
    AudioError: 422,
    CorpusError: 422,
    OptionError: 422,
}


class _Change(BaseModel):
    label: str | None
    was: str | None = None


class _Switch(BaseModel):
    name: str
    offered: bool = True


class _Renaming(BaseModel):
    old: str
    new: str


async def _body(request: Request) -> bytes:
    return b"".join([chunk async for chunk in bounded_body(request, _MAX_BODY)])


Body = Annotated[bytes, Depends(_body)]


def label_app(session: Labelling, title: str, output: Path, access: Access) -> FastAPI:
    """Each change answers with the whole state, with the clip that was `changed` and the `clip` to hear next."""
    app = make_site("label.html", access, _STATUSES, openapi_url=None)
    # A clip is named by its path from the folder that holds them all.
    levels = zip(*{Path(os.path.abspath(clip.path)).parent.parts for clip in session.file.corpus.clips}, strict=False)
    shared = len(list(takewhile(lambda names: len(set(names)) == 1, levels)))

    def place(clip: Clip) -> dict[str, object]:
        return {"name": "/".join(Path(os.path.abspath(clip.path)).parts[shared:]), "start": clip.start, "end": clip.end}

    def described(entry: Entry) -> dict[str, object]:
        known = {"id": entry.id, **place(entry.clip), "speaker": entry.clip.speaker, "label": entry.clip.label}
        return known | ({"guess": entry.guess._asdict()} if entry.guess else {})

    def state(changed: str | None = None, **more: Any) -> Response:
        progress = session.state()
        return Json(
            {
                "corpus": title,
                "labels_file": session.file.path,
                "classes": [each._asdict() for each in progress.classes],
                "clips": progress.clips,
                "skipped": progress.skipped,
                "unusable": len(session.unusable),
                "clip": progress.next and described(progress.next),
                "changed": changed and described(session.entry(changed)),
                "played_seconds": PLAYED_SECONDS,
                **more,
            }
        )

    @app.get("/state")
    def current() -> Response:
        return state()

    @app.get("/clips")
    def listed(
        show: Literal["labelled", "surest", "doubtful"], count: Annotated[int, Query(ge=1)], only: str = ""
    ) -> Response:
        entries = session.labelled() if show == "labelled" else session.predicted()[:: 1 if show == "surest" else -1]
        chosen = [entry for entry in entries if only in ("", (entry.guess or entry.clip).label)]
        return Json({"total": len(chosen), "clips": [described(entry) for entry in chosen[:count]]})

    @app.get("/unusable")
    def unusable() -> Response:
        return Json([place(clip) | {"error": error} for clip, error in session.unusable[:_UNUSABLE_NAMED]])

    @app.get("/clips/{clip_id}/audio")
    def audio(clip_id: str, around: bool = False) -> Response:
        """`around` adds what comes before and after a segment, from all channels."""
        clip, seconds = session.entry(clip_id).clip, float(PLAYED_SECONDS)
        if around:
            start = max((clip.start or 0) - SECONDS_AROUND, 0)
            seconds = min((clip.end or math.inf) + SECONDS_AROUND - start, seconds)
            clip = Clip(clip.path, start=start)
        return Response(as_wav(clip, seconds), media_type="audio/wav", background=BackgroundTask(session.refit))

    @app.get("/clips/{clip_id}/recording")
    def recording(clip_id: str) -> Response:
        return Json([described(entry) for entry in session.recording(clip_id)])

    @app.put("/clips/{clip_id}/label")
    def label(clip_id: str, body: Body) -> Response:
        change = _Change.model_validate_json(body)
        guess = session.label(clip_id, change.label, change.was)
        return state(clip_id, guess=guess and guess._asdict())

    @app.put("/clips/{clip_id}/skip")
    def skip(clip_id: str) -> Response:
        session.skip(clip_id)
        return state(clip_id)

    @app.delete("/clips/{clip_id}/skip")
    def unskip(clip_id: str) -> Response:
        session.skip(clip_id, False)
        return state(clip_id)

    @app.delete("/skips")
    def offer_skipped() -> Response:
        session.offer_skipped()
        return state()

    @app.post("/classes")
    def switch_class(body: Body) -> Response:
        switch = _Switch.model_validate_json(body)
        return state(name=session.switch_class(switch.name, switch.offered))

    @app.post("/renamings")
    def rename_class(body: Body) -> Response:
        renaming = _Renaming.model_validate_json(body)
        return state(name=session.rename_class(renaming.old, renaming.new))

    @app.get("/curve")
    def curve() -> Response:
        return Json([point._asdict() for point in session.curve()])

    @app.post("/model")
    def save() -> Response:
        model = session.model()
        write_model(model, path := session.destination(output))
        labels = model.card.history[-1].labelled
        return Json({"path": str(path), "labels": labels, "classes": model.classes, "terms": model.card.terms})

    return app
