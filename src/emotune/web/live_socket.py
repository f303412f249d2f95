"""Live audio over a WebSocket: PCM in, one row out for each finished segment."""

import asyncio
import json
from contextlib import suppress

import numpy as np
from fastapi import HTTPException, WebSocket, WebSocketDisconnect
from pydantic import ValidationError

from emotune.api.recognizer import Recognizer
from emotune.records.errors import EmotuneError, OptionError
from emotune.web import uploads
from emotune.web.schemas import LiveOptions
from emotune.web.site import cause_of
from emotune.web.workers import Workers

_DONE, _REFUSED, _BUSY = 1000, 1008, 1013


async def follow_live(model: Recognizer, socket: WebSocket, workers: Workers) -> None:
    await socket.accept()
    with suppress(WebSocketDisconnect):
        try:
            with workers.place():
                await _follow(model, socket, workers)
            return await socket.close(_DONE)
        except HTTPException as error:
            code, cause = _BUSY, error.detail
        except TimeoutError:
            code, cause = _REFUSED, f"No audio arrived for {uploads.STALL_SECONDS:g} s. Connect again."
        except (EmotuneError, ValidationError) as error:
            code, cause = _REFUSED, cause_of(error)
        await socket.send_text(json.dumps({"detail": cause}))
        await socket.close(code)
    return None


async def _follow(model: Recognizer, socket: WebSocket, workers: Workers) -> None:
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
        message = await asyncio.wait_for(socket.receive(), uploads.STALL_SECONDS)
        if message["type"] == "websocket.disconnect":
            raise WebSocketDisconnect
        ended = message.get("text") is not None
        if ended and message["text"].strip() != "end":
            raise OptionError("Found a text message. Send audio as binary messages, and then the text 'end'.")
        pending += message.get("bytes") or b""
        if ended or len(pending) >= least:
            for row in await workers.run(step):
                await socket.send_text(row)
