"""The prediction server: clips and recordings as uploads, and live audio over a WebSocket."""

import asyncio
import json
from collections.abc import AsyncGenerator, Callable, Generator, Iterable
from contextlib import aclosing, suppress
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from fastapi import FastAPI, HTTPException, Request, Response, WebSocket, WebSocketDisconnect
from pydantic import ValidationError

from emotune.audio.decode import decode
from emotune.cutting import Source
from emotune.dataset import extractor_of
from emotune.formats.locate import AUDIO_SUFFIXES
from emotune.recognizer import Recognizer
from emotune.records.clips import SAMPLE_RATE, Clip, Prediction, Splitting, Waveform
from emotune.records.errors import AudioError, EmotuneError, OptionError, Warn
from emotune.records.runtime import Runtime
from emotune.timeline import timeline as timeline_of
from emotune.web import admission, downloads, schemas
from emotune.web.access import Access
from emotune.web.admission import RequestQueue, Streamed, Upload, Uploads, bounded_body
from emotune.web.schemas import LiveOptions
from emotune.web.site import Json, cause_of, make_site

MAX_PREDICT_SECONDS = 600
_MAX_EXPORT = 30_000_000
MAX_TIMELINE_SECONDS = 4 * 3600
_DESCRIPTION = (
    "Speech emotion recognition. Uploads are held in memory only. For live audio, open a WebSocket at "
    "`/live?rate=16000`, send binary messages of 16-bit PCM and then the text `end`, and get a row for each segment."
)
_DONE, _REFUSED, _BUSY = 1000, 1008, 1013
Line = dict[str, Any]


def serve_app(model: Recognizer, access: Access, runtime: Runtime, *, queue: int, max_upload: int) -> FastAPI:
    """`queue` bounds the requests that are held at once, and `max_upload` the bytes of each."""
    workers, uploads = RequestQueue(runtime, queue), Uploads(max_upload)
    model.prepare(runtime)
    _warm_up(model, workers.alone)
    statuses: dict[type[Exception], int] = {AudioError: 422, OptionError: 422}
    app = make_site("serve.html", access, statuses, title="emotune", description=_DESCRIPTION)

    async def in_parts[T](request: Request, job: Callable[[Upload, Runtime], Generator[T]]) -> AsyncGenerator[T]:
        with workers.place():
            async with (
                uploads.receive(request) as upload,
                aclosing(workers.each(partial(job, upload), request)) as parts,
            ):
                async for part in parts:
                    yield part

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
            alert=model.card.alert.name if model.card.alert else None,
            ratings=model.card.ratings,
            audio_suffixes=sorted(AUDIO_SUFFIXES),
        )

    @app.post(
        "/predict", response_model=schemas.Row, responses=schemas.REFUSALS, openapi_extra=schemas.PredictOptions.form()
    )
    async def predict(request: Request) -> Response:
        """The emotion of one clip."""
        with workers.place():
            async with uploads.receive(request) as upload:
                options = schemas.PredictOptions.for_model(upload.fields, model)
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
        lines = in_parts(request, partial(_timeline, model))
        head = await anext(lines)
        if head.pop("stream"):
            return await Streamed.of(_json_lines(head, lines), "application/x-ndjson")
        *rows, tail = [line async for line in lines]
        return Json({**head, "segments": rows, **tail})

    @app.post("/audio", response_class=Response, responses=schemas.REFUSALS, openapi_extra=schemas.AudioOptions.form())
    async def audio(request: Request) -> Response:
        """The recording as a 16 kHz mono WAV file, which any browser plays."""
        return await Streamed.of(in_parts(request, lambda upload, _: _playable(upload)), "audio/wav")

    @app.post("/export", response_class=Response, responses=schemas.REFUSALS)
    async def export(request: Request) -> Response:
        """Timelines, their summary or their report as a file.

        The body is JSON: the answers of /timeline as `recordings`, a `format`, and optionally `summary` and `rank`.
        """
        with workers.place():
            body = b"".join([chunk async for chunk in bounded_body(request, min(max_upload, _MAX_EXPORT))])
            content = await workers.run(lambda _: downloads.exported(schemas.Export.model_validate_json(body), model))
        return Response(content, media_type="application/octet-stream")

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


def _predict(
    model: Recognizer, upload: Upload, options: schemas.PredictOptions, runtime: Runtime, warn: Warn | None = None
) -> Prediction:
    samples = decode(
        Clip(upload.name, channel=options.channel), upload.content, max_seconds=MAX_PREDICT_SECONDS, warn=warn
    )
    clip = Clip(upload.name, speaker=options.speaker, waveform=Waveform(samples, SAMPLE_RATE))
    (found,) = model.predict(clip, classes=options.classes, coverage=options.coverage, runtime=runtime)
    if found.error:
        raise AudioError(found.error)
    return replace(found, channel=options.channel, lists_channel=options.channel is not None)


def _timeline(model: Recognizer, upload: Upload, runtime: Runtime) -> Generator[Line]:
    """What is known of the recording, then a row for each segment, and then the warnings."""
    options = schemas.TimelineOptions.for_model(upload.fields, model)
    splitting = Splitting(**options.model_dump(include={"speakers", "split_channels", "min_pause", "max_segment"}))
    clip = Clip(upload.name, speaker=options.speaker, channel=options.channel)
    source = Source.of(clip, upload.content, MAX_TIMELINE_SECONDS)
    segments: Iterable[Prediction]
    if 0 < source.seconds <= options.whole_up_to and not options.split_channels and (options.speakers or 1) == 1:
        as_clip = schemas.PredictOptions(**options.model_dump(include={"classes", "speaker", "channel"}))
        whole = _predict(model, upload, as_clip, runtime, source.damage.append)
        segments = [replace(whole, start=0.0, end=source.seconds, lists_channel=True)] if whole.status == "ok" else []
    else:
        segments = timeline_of(model, source, splitting, options.classes, runtime)
    yield {"path": upload.name, "seconds": source.seconds, "channels": source.channels, "stream": options.stream}
    yield from (segment.row() for segment in segments)
    yield {"warnings": list(dict.fromkeys(source.damage))}


async def _json_lines(head: Line, lines: AsyncGenerator[Line]) -> AsyncGenerator[bytes]:
    """An error that comes after the status has been sent is the last line."""
    async with aclosing(lines):
        yield f"{json.dumps(head)}\n".encode()
        try:
            async for line in lines:
                yield f"{json.dumps(line)}\n".encode()
        except EmotuneError as error:
            yield f"{json.dumps({'detail': cause_of(error)})}\n".encode()


def _playable(upload: Upload) -> Generator[bytes]:
    clip = Clip(upload.name, channel=schemas.AudioOptions.read(upload.fields).channel)
    yield from downloads.wav_parts(Source.of(clip, upload.content, MAX_TIMELINE_SECONDS))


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
    options = LiveOptions.for_model(socket.query_params, model)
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
