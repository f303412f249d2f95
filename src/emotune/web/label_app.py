"""The server behind the labelling page."""

import os
from pathlib import Path
from typing import Annotated, Any

from fastapi import Depends, FastAPI, Request, Response
from pydantic import BaseModel
from starlette.background import BackgroundTask

from emotune.audio.decode import as_wav
from emotune.formats.label_file import LabelConflictError
from emotune.labelling import Labelling, UnknownClipError
from emotune.model_file import write_model
from emotune.records.clips import Clip
from emotune.records.errors import AudioError, CorpusError, OptionError
from emotune.web.access import Access
from emotune.web.admission import bounded_body
from emotune.web.site import Json, make_site

PLAYED_SECONDS = 120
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


class _NewClass(BaseModel):
    name: str


async def _body(request: Request) -> bytes:
    return b"".join([chunk async for chunk in bounded_body(request, _MAX_BODY)])


Body = Annotated[bytes, Depends(_body)]


def label_app(session: Labelling, title: str, output: Path, access: Access) -> FastAPI:
    """Each change answers with the whole state, whose `clip` is the one to hear next."""
    app = make_site("label.html", access, _STATUSES, openapi_url=None)

    def state(back_to: str | None = None, **more: Any) -> Response:
        progress = session.state()
        clip_id = back_to or progress.next
        return Json(
            {
                "corpus": title,
                "labels_file": session.file.path,
                "classes": [{"name": label, "count": count} for label, count in progress.counts.items()],
                "clips": progress.clips,
                "skipped": progress.skipped,
                "clip": clip_id and _described(clip_id, session.clip(clip_id)),
                "played_seconds": PLAYED_SECONDS,
                **more,
            }
        )

    @app.get("/state")
    def current() -> Response:
        return state()

    @app.get("/clips/{clip_id}/audio")
    def audio(clip_id: str) -> Response:
        return Response(
            as_wav(session.clip(clip_id), PLAYED_SECONDS),
            media_type="audio/wav",
            background=BackgroundTask(session.refit),
        )

    @app.put("/clips/{clip_id}/label")
    def label(clip_id: str, body: Body) -> Response:
        change = _Change.model_validate_json(body)
        guess = session.label(clip_id, change.label, change.was)
        return state(None if change.label else clip_id, guess=guess and guess._asdict())

    @app.put("/clips/{clip_id}/skip")
    def skip(clip_id: str) -> Response:
        session.skip(clip_id)
        return state()

    @app.delete("/clips/{clip_id}/skip")
    def unskip(clip_id: str) -> Response:
        session.skip(clip_id, False)
        return state(clip_id)

    @app.delete("/skips")
    def offer_skipped() -> Response:
        session.offer_skipped()
        return state()

    @app.post("/classes")
    def add_class(body: Body) -> Response:
        return state(added=session.add_class(_NewClass.model_validate_json(body).name))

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


def _described(clip_id: str, clip: Clip) -> dict[str, object]:
    name = os.path.basename(clip.path)
    return {"id": clip_id, "name": name, "speaker": clip.speaker, "start": clip.start, "end": clip.end}
