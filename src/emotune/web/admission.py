"""What a server takes in: a bounded queue in front of the cores, and request bodies bounded in size and time."""

import asyncio
from collections.abc import AsyncGenerator, AsyncIterator, Callable, Generator, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import aclosing, asynccontextmanager, contextmanager, suppress
from dataclasses import replace
from typing import NamedTuple

from fastapi import HTTPException, Request, Response
from python_multipart.exceptions import FormParserError
from starlette.datastructures import UploadFile
from starlette.formparsers import MultiPartException, MultiPartParser
from starlette.requests import ClientDisconnect
from starlette.responses import StreamingResponse
from starlette.types import Receive, Scope, Send

from emotune.records.errors import OptionError
from emotune.records.runtime import Runtime, no_progress

STALL_SECONDS = 60.0
_FULL_UPLOADS_HELD = 4
_HOW = "Send the recording as the multipart field 'file', as in: curl -F file=@call.wav"


def overloaded() -> HTTPException:
    return HTTPException(503, "The server is busy. Try again in a moment.", {"Retry-After": "1"})


class RequestQueue:
    """Holds up to `places` requests, of which one for each core is worked on. Used from the event loop only."""

    def __init__(self, runtime: Runtime, places: int) -> None:
        self.alone = replace(runtime, cache=False, progress=no_progress)
        self.sharing = replace(self.alone, jobs=1)
        self.places, self.taken, self._jobs = places, 0, 0
        self._threads, self._turns = ThreadPoolExecutor(runtime.workers), asyncio.Semaphore(runtime.workers)

    @contextmanager
    def place(self) -> Iterator[None]:
        if self.taken >= self.places:
            raise overloaded()
        self.taken += 1
        try:
            yield
        finally:
            self.taken -= 1

    async def run[T](self, job: Callable[[Runtime], T], asker: Request | None = None) -> T:
        """A job gets every core only if no other is running or waiting. It is dropped if its `asker` has left."""
        self._jobs += 1
        try:
            async with self._turns:
                if asker is not None and await asker.is_disconnected():
                    raise ClientDisconnect
                runtime = self.alone if self._jobs == 1 else self.sharing
                return await asyncio.get_running_loop().run_in_executor(self._threads, job, runtime)
        finally:
            self._jobs -= 1

    async def each[T](self, job: Callable[[Runtime], Generator[T]], asker: Request) -> AsyncGenerator[T]:
        """A long job queues again for each part, so that it holds up no short one, and stops if its asker leaves."""
        parts = await self.run(job, asker)
        try:
            while (part := await self.run(lambda _: next(parts, None), asker)) is not None:
                yield part
        finally:
            await self.run(lambda _: parts.close())  # Closing waits for the batch in hand.


class Streamed(StreamingResponse):
    """Is never cancelled midway, since a part may be in the making on another thread."""

    _first: bytes
    body_iterator: AsyncGenerator[bytes]

    @classmethod
    async def of(cls, parts: AsyncGenerator[bytes], media_type: str) -> Response:
        """Waits for the first part, so that an error up to then still gets its status."""
        response = cls(parts, media_type=media_type)
        response._first = await anext(parts)
        return response

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def write(body: bytes, more: bool = True) -> None:
            await asyncio.wait_for(send({"type": "http.response.body", "body": body, "more_body": more}), STALL_SECONDS)

        async with aclosing(self.body_iterator) as parts:
            with suppress(ClientDisconnect, OSError):
                await send({"type": "http.response.start", "status": self.status_code, "headers": self.raw_headers})
                await write(self._first)
                async for part in parts:
                    await write(part)
                await write(b"", more=False)


class Upload(NamedTuple):
    """`fields` are those of the form and of the query."""

    name: str
    content: bytes
    fields: dict[str, str]


class _InMemoryParser(MultiPartParser):
    spool_max_size = 0  # Starlette would move a file of over 1 MB to the disk. Zero means never.


async def bounded_body(request: Request, limit: int) -> AsyncGenerator[bytes]:
    too_large = HTTPException(413, f"The request is larger than the limit of {limit / 1e6:g} MB. Send less at a time.")
    if int(request.headers.get("content-length", 0)) > limit:
        raise too_large
    chunks, size = request.stream(), 0
    try:
        while chunk := await asyncio.wait_for(anext(chunks, b""), STALL_SECONDS):
            if (size := size + len(chunk)) > limit:
                raise too_large
            yield chunk
    except TimeoutError:
        raise HTTPException(408, f"Nothing arrived for {STALL_SECONDS:g} s. Send the request again.") from None


class Uploads:
    """`limit` is in bytes, for one request. All requests together may hold a few times as much."""

    def __init__(self, limit: int) -> None:
        self.limit, self._held = limit, 0

    @asynccontextmanager
    async def receive(self, request: Request) -> AsyncIterator[Upload]:
        size = 0

        async def counted() -> AsyncGenerator[bytes]:
            nonlocal size
            async for chunk in bounded_body(request, self.limit):
                size, self._held = size + len(chunk), self._held + len(chunk)
                if self._held > _FULL_UPLOADS_HELD * self.limit:
                    raise overloaded()
                yield chunk

        try:
            yield await _parse(request, counted())
        finally:
            self._held -= size


async def _parse(request: Request, body: AsyncGenerator[bytes]) -> Upload:
    if not request.headers.get("content-type", "").lower().startswith("multipart/form-data"):
        raise OptionError(f"The request is not a multipart form. {_HOW}")
    try:
        form = await _InMemoryParser(request.headers, body, max_files=1, max_fields=20).parse()
    except (MultiPartException, FormParserError) as error:
        raise OptionError(f"The form cannot be read ({str(error).rstrip('.')}). {_HOW}") from error
    try:
        if not isinstance(file := form.get("file"), UploadFile):
            raise OptionError(f"The form has no file named 'file'. {_HOW}")
        fields = {key: value for key, value in form.items() if isinstance(value, str)}
        return Upload(file.filename or "upload", file.file.read(), {**request.query_params, **fields})
    finally:
        await form.close()
