"""The prediction server: clips and recordings as uploads, and live audio over a WebSocket."""

import asyncio
import json
from collections.abc import Generator
from contextlib import suppress
from dataclasses import replace

import numpy as np
from fastapi import FastAPI, HTTPException, Request, Response, WebSocket, WebSocketDisconnect
from pydantic import ValidationError
from starlette.requests import ClientDisconnect

from emotune.audio.decode import decode
from emotune.dataset import extractor_of
from emotune.recognizer import Recognizer
from emotune.records.clips import SAMPLE_RATE, Clip, Prediction, Waveform
from emotune.records.errors import AudioError, EmotuneError, OptionError
from emotune.records.runtime import Runtime
from emotune.web import admission, schemas
from emotune.web.access import Access
from emotune.web.admission import RequestQueue, Upload, Uploads
from emotune.web.schemas import LiveOptions
from emotune.web.site import Json, cause_of, make_site

MAX_PREDICT_SECONDS = 600
MAX_TIMELINE_SECONDS = 4 * 3600
_DESCRIPTION = (
    "Speech emotion recognition. Uploads are held in memory only. For live audio, open a WebSocket at "
    "`/live?rate=16000`, send binary messages of 16-bit PCM and then the text `end`, and get a row for each segment."
)
_DONE, _REFUSED, _BUSY = 1000, 1008, 1013


def serve_app(model: Recognizer, access: Access, runtime: Runtime, *, queue: int, max_upload: int) -> FastAPI:
    """`queue` bounds the requests that are held at once, and `max_upload` the bytes of each."""
    workers, uploads = RequestQueue(runtime, queue), Uploads(max_upload)
    model.prepare(runtime)
    _warm_up(model, workers.alone)
    statuses: dict[type[Exception], int] = {AudioError: 422, OptionError: 422}
    app = make_site("serve.html", access, statuses, title="emotune", description=_DESCRIPTION)

    @app.get("/health")
    async def health() -> schemas.Health:
        """The model, and how full the queue is. It answers at once, even under overload."""
        return schemas.Health(
            status="ok",
            classes=list(model.classes),
            method=model.card.method,
            features=model.card.features.name,
            requests=workers.taken,
            queue=queue,
            max_upload_bytes=max_upload,
        )

    @app.post(
        "/predict", response_model=schemas.Row, responses=schemas.REFUSALS, openapi_extra=schemas.PredictOptions.form()
    )
    async def predict(request: Request) -> Response:
        """The emotion of one clip."""
        with workers.place():
            async with uploads.receive(request) as upload:
                options = schemas.PredictOptions.read(upload.fields, model)
                found = await workers.run(lambda cores: _predict(model, upload, options, cores), request)
        return Json(found.row())

    @app.post(
        "/timeline",
        response_model=schemas.Timeline,
        responses=schemas.REFUSALS,
        openapi_extra=schemas.TimelineOptions.form(),
    )
    async def timeline(request: Request) -> Response:
        """Emotion over time in a long recording."""
        with workers.place():
            async with uploads.receive(request) as upload:
                return Json(await _timeline(model, upload, workers, request))

    @app.websocket("/live")
    async def live(socket: WebSocket) -> None:
        await _follow_live(model, socket, workers)

    return app


def _warm_up(model: Recognizer, runtime: Runtime) -> None:
    """Load the speech detector and the encoder, so that the first request is as quick as the rest."""
    noise = np.random.default_rng(0).normal(0, 0.1, SAMPLE_RATE).astype(np.float32)
    model.predict(noise, rate=SAMPLE_RATE, runtime=runtime)
    for cores in {1, runtime.workers}:
        extractor_of(model.card.features, runtime).on_cores(noise, cores)


def _predict(model: Recognizer, upload: Upload, options: schemas.PredictOptions, runtime: Runtime) -> Prediction:
    samples = decode(Clip(upload.name, channel=options.channel), upload.content, max_seconds=MAX_PREDICT_SECONDS)
    clip = Clip(upload.name, speaker=options.speaker, waveform=Waveform(samples, SAMPLE_RATE))
    (found,) = model.predict(clip, classes=options.classes, coverage=options.coverage, runtime=runtime)
    if found.error:
        raise AudioError(found.error)
    return replace(found, channel=options.channel, lists_channel=options.channel is not None)


async def _timeline(model: Recognizer, upload: Upload, workers: RequestQueue, request: Request) -> dict[str, object]:
    """It queues again for each segment, so that it holds up no short request, and stops if its client leaves."""
    options = schemas.TimelineOptions.read(upload.fields, model).model_dump()
    rows: list[object] = []
    answer: dict[str, object] = {"path": upload.name, "seconds": None, "segments": rows}

    def segments(runtime: Runtime) -> Generator[Prediction]:
        found = model.timeline(
            upload.content, name=upload.name, max_seconds=MAX_TIMELINE_SECONDS, runtime=runtime, **options
        )
        answer["seconds"] = found.seconds
        yield from found

    steps = await workers.run(segments, request)
    try:
        while segment := await workers.run(lambda _: next(steps, None), request):
            rows.append(segment.row())
    except ClientDisconnect:
        await workers.run(lambda _: steps.close())  # Closing waits for the batch in hand.
        raise
    return answer


async def _follow_live(model: Recognizer, socket: WebSocket, workers: RequestQueue) -> None:
    await socket.accept()
    with suppress(WebSocketDisconnect):
        try:
            with workers.place():
                await _follow(model, socket, workers)
            return await socket.close(_DONE)
        except HTTPException as error:
            code, cause = _BUSY, error.detail
        except TimeoutError:
            code, cause = _REFUSED, f"No audio arrived for {admission.STALL_SECONDS:g} s. Connect again."
        except (EmotuneError, ValidationError) as error:
            code, cause = _REFUSED, cause_of(error)
        await socket.send_text(json.dumps({"detail": cause}))
        await socket.close(code)
    return None


async def _follow(model: Recognizer, socket: WebSocket, workers: RequestQueue) -> None:
    options = LiveOptions.read(socket.query_params, model)
    settings = options.model_dump(exclude={"channels", "encoding"})
    live = await workers.run(lambda _: model.live(**settings, runtime=workers.sharing))
    frame = np.dtype((np.dtype(options.encoding).newbyteorder("<"), (options.channels,)))
    pending, ended = b"", False

    def step(_: object) -> list[str]:
        nonlocal pending
        # A message may end in the middle of a sample.
        whole = len(pending) // frame.itemsize
        pcm, pending = np.frombuffer(pending, frame, whole), pending[whole * frame.itemsize :]
        found = live.feed(pcm) + (live.close() if ended else [])
        return [json.dumps(segment.row()) for segment in found]

    # The first chunk tells the timeline which axis is time, so it must be longer than it is wide.
    least = frame.itemsize * (options.channels + 1)
    while not ended:
        message = await asyncio.wait_for(socket.receive(), admission.STALL_SECONDS)
        if message["type"] == "websocket.disconnect":
            raise WebSocketDisconnect
        ended = message.get("text") is not None
        if ended and message["text"].strip() != "end":
            raise OptionError("Found a text message. Send audio as binary messages, and then the text 'end'.")
        pending += message.get("bytes") or b""
        if ended or len(pending) >= least:
            for row in await workers.run(step):
                await socket.send_text(row)
