"""Every download: an encoder's files, from the Hugging Face hub into emotune's cache.

The hub's client gives the address, the token, the connection and what its own cache holds. Its download functions are
not used, because they describe the machine and make requests of their own.
"""

import hashlib
import io
import json
import math
import os
import re
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from email.utils import mktime_tz, parsedate_tz
from pathlib import Path
from typing import Any, BinaryIO
from urllib.parse import quote

import numpy as np
from filelock import FileLock
from huggingface_hub import constants, get_session, hf_hub_url, try_to_load_from_cache
from huggingface_hub.errors import HFValidationError, OfflineModeIsEnabled
from huggingface_hub.utils import get_token_to_send, httpx

from emotune.features.variants import CONFIG_FILE, WEIGHTS_FILE
from emotune.records.errors import ModelError
from emotune.records.files import atomic_path
from emotune.records.runtime import Progress, cache_folder, no_progress

_RETRIES = 5
_PASSING_STATUSES = {408, 429, 500, 502, 503, 504}
_LONGEST_WAIT_SECONDS = 300
_TIMEOUT_SECONDS = 60
# A longer timeout means "never give up", and can overflow the system's timer.
_LONGEST_TIMEOUT_SECONDS = 24 * 3600
_LARGEST_HEADER = 100_000_000  # The limit of the safetensors format.
_DTYPES = {"F32": "<f4", "F16": "<f2"}
_COMMIT, _SHA256 = re.compile("[0-9a-f]{40}"), re.compile("[0-9a-f]{64}")
_NO_CONNECTION = (
    "The first use needs a connection to huggingface.co. Run the command again to go on from what has arrived. For a "
    "machine without a connection, run emotune once elsewhere and copy the 'encoders' folder of its cache (see "
    "'emotune cache')."
)

# The first byte, and the one after the last.
Span = tuple[int, int]


def build_once(path: Path, write: Callable[[Path], object]) -> Path:
    """Have `write` make a file of the cache, unless it is there. Other processes wait, and then find it."""
    if path.exists():
        return path
    try:
        cache_folder().mkdir(mode=0o700, parents=True, exist_ok=True)
        with FileLock(cache_folder() / "encoders.lock", is_singleton=True):
            if not path.exists():
                with atomic_path(path) as temporary:
                    write(temporary)
    except OSError as error:
        raise ModelError(
            f"Cannot keep an encoder in {cache_folder()} ({error.strerror}). Set EMOTUNE_CACHE to a writable folder."
        ) from error
    return path


def in_hub_cache(repository: str, file: str, revision: str) -> Path | None:
    """Find a file that another program has downloaded with the hub's client."""
    found = try_to_load_from_cache(repository, file, revision=revision)
    return Path(found) if isinstance(found, str) else None


def fetch_config(repository: str, revision: str) -> tuple[Path, str]:
    """Get a model's configuration and its commit. Once kept, a commit needs no network and a branch does without."""
    commit = revision if _COMMIT.fullmatch(revision) else _commit_of(repository, revision)
    remote, kept = _RemoteFile(repository, CONFIG_FILE, commit), _kept_path(repository, commit, CONFIG_FILE)
    cached = in_hub_cache(repository, CONFIG_FILE, commit)
    return cached or build_once(kept, lambda path: path.write_bytes(remote.request("GET", _RETRIES))), commit


def _commit_of(repository: str, branch: str) -> str:
    remote, note = _RemoteFile(repository, CONFIG_FILE, branch), _kept_path(repository, branch, "commit")
    # The hub's client keeps a file in a folder that is named after its commit.
    cached = in_hub_cache(repository, CONFIG_FILE, branch)
    last_seen = note.read_text() if note.exists() else cached.parent.name if cached else None
    try:
        remote.request("HEAD", 0 if last_seen else _RETRIES)
    except ModelError:
        if last_seen:
            return last_seen
        raise
    if not _COMMIT.fullmatch(commit := remote.facts.get("X-Repo-Commit", "")):
        raise remote.error("the answer names no commit", "Check HF_ENDPOINT and your proxy.")
    if commit != last_seen:
        note.unlink(missing_ok=True)
        build_once(note, lambda path: path.write_text(commit))
    return commit


def fetch_weights(repository: str, commit: str, progress: Progress) -> Path:
    """Get a model's whole file of weights, checked against the SHA-256 that the hub states."""

    def write(path: Path) -> None:
        remote = _RemoteFile(repository, WEIGHTS_FILE, commit)
        remote.request("HEAD", _RETRIES)
        stated = _SHA256.search(remote.facts.get("X-Linked-Etag") or remote.facts.get("ETag", ""))
        size = max((end for _, end in remote.tensors()[1].values()), default=0)
        with remote.download([(0, size)], progress) as partial:
            with partial.open("rb") as file:
                if stated and hashlib.file_digest(file, "sha256").hexdigest() != stated[0]:
                    raise remote.damaged()
            partial.replace(path)

    kept = _kept_path(repository, commit, WEIGHTS_FILE)
    return in_hub_cache(repository, WEIGHTS_FILE, commit) or build_once(kept, write)


def fetch_tensors(repository: str, commit: str, wanted: Callable[[str], bool], progress: Progress) -> dict[str, Any]:
    """Download some of a model's tensors and no others, inside `build_once`. The caller checks their values."""
    remote = _RemoteFile(repository, WEIGHTS_FILE, commit)
    header, spans = remote.tensors()
    names = sorted(filter(wanted, spans), key=spans.__getitem__)
    starts, ends = ({spans[name][side] for name in names} for side in (0, 1))
    # Tensors that lie side by side come in one request.
    joined = list(zip(sorted(starts - ends), sorted(ends - starts), strict=False))
    with remote.download(joined, progress) as partial, partial.open("rb") as file:
        try:
            layouts = ((name, _DTYPES[header[name]["dtype"]], header[name]["shape"]) for name in names)
            return {name: np.fromfile(file, dtype, np.prod(shape)).reshape(shape) for name, dtype, shape in layouts}
        except (KeyError, ValueError, TypeError) as error:
            raise remote.damaged() from error


def _kept_path(repository: str, revision: str, ending: str) -> Path:
    return cache_folder() / "encoders" / quote(f"{repository.replace('/', '--')}@{revision}.{ending}", safe="@")


class _RemoteFile:
    """A file on the hub. `facts` are the headers of the hub's own answer, before it redirects to its storage."""

    def __init__(self, repository: str, name: str, revision: str) -> None:
        self.repository, self.name, self.revision = repository, name, revision
        self.facts = httpx.Headers()
        try:
            self.url = hf_hub_url(repository, name, revision=revision)
        except HFValidationError as error:
            remedy = "Give a folder or a model's name on huggingface.co, such as hf:facebook/wav2vec2-base-960h."
            raise self.error("that is not a model's name", remedy) from error

    def error(self, cause: object, remedy: str) -> ModelError:
        return ModelError(f"Cannot get {self.name} of {self.repository!r} at {self.revision} ({cause}). {remedy}")

    def damaged(self) -> ModelError:
        return self.error("it arrived damaged", "Run the command again, and check HF_ENDPOINT and your proxy.")

    def request(self, method: str, retries: int) -> bytes:
        """GET a small file whole, or with HEAD only the facts."""
        timeout = constants.HF_HUB_ETAG_TIMEOUT if method == "HEAD" else _download_timeout()
        for retry in range(retries + 1):
            with self._attempt(retry, retries), self._open(method, {}, timeout) as response:
                content = response.read()
                break
        return content

    def tensors(self) -> tuple[dict[str, Any], dict[str, Span]]:
        """Fetch each tensor's description and place in the file.

        A safetensors file is the header's length in 8 bytes, a JSON header, and then the tensors' bytes.
        """
        head = io.BytesIO()
        self._fill(head, [(0, 8)], no_progress)
        start = 8 + int.from_bytes(head.getvalue(), "little")
        if start > _LARGEST_HEADER:
            raise self.damaged()
        self._fill(head, [(0, start)], no_progress)
        try:
            header = json.loads(head.getvalue()[8:])
            offsets = {name: header[name]["data_offsets"] for name in header.keys() - {"__metadata__"}}
            return header, {name: (start + first, start + end) for name, (first, end) in offsets.items()}
        except (ValueError, KeyError, TypeError, AttributeError) as error:
            raise self.damaged() from error

    @contextmanager
    def download(self, spans: Sequence[Span], progress: Progress) -> Iterator[Path]:
        """Yield a temporary file of the spans, end to end. If they do not all arrive, it stays for the next run."""
        key = hashlib.sha256(repr((self.repository, self.revision, spans)).encode()).hexdigest()[:32]
        partial = cache_folder() / "encoders" / f".{key}.partial"
        partial.parent.mkdir(parents=True, exist_ok=True)
        with partial.open("ab") as file:
            self._fill(file, spans, progress)
        try:
            yield partial
        finally:
            partial.unlink(missing_ok=True)

    def _fill(self, file: BinaryIO, spans: Sequence[Span], progress: Progress) -> None:
        """Append what the file still lacks of the spans. Only requests that bring nothing use up the retries."""
        total, retry = sum(end - start for start, end in spans), 0
        megabytes = math.ceil(total / 10**6)
        while missing := _after(spans, before := file.tell()):
            asked = {"Range": f"bytes={missing[0][0]}-{missing[0][1] - 1}", "Accept-Encoding": "identity"}
            with self._attempt(retry, _RETRIES), self._open("GET", asked, _download_timeout()) as response:
                # A server that ignores Range sends the whole file, from which every span is taken in passing.
                position = missing[0][0] if response.status_code == httpx.codes.PARTIAL_CONTENT else 0
                for chunk in response.iter_bytes():
                    file.writelines(chunk[max(start - position, 0) : max(end - position, 0)] for start, end in missing)
                    position += len(chunk)
                    left = math.ceil((total - file.tell()) / 10**6)
                    progress(f"Downloading {self.repository} (MB)", megabytes - left, megabytes)
                    if file.tell() == total:
                        break
                if file.tell() == before:
                    raise self.damaged()
            retry = 0 if file.tell() > before else retry + 1

    @contextmanager
    def _open(self, method: str, headers: dict[str, str], timeout: float) -> Iterator[Any]:
        try:
            session = get_session()
        except (ImportError, ValueError, httpx.InvalidURL) as error:
            remedy = (
                "Set HTTPS_PROXY and ALL_PROXY to an http:// address or to nothing. "
                "For a SOCKS proxy, give a socks5:// address and run: pip install socksio"
            )
            raise self.error("the proxy cannot be used", remedy) from error
        headers = headers | {"User-Agent": "emotune"}
        if token := get_token_to_send(None):
            headers["Authorization"] = f"Bearer {token}"
        timeout = min(timeout, _LONGEST_TIMEOUT_SECONDS)
        with session.stream(method, self.url, headers=headers, timeout=timeout, follow_redirects=True) as response:
            answers = (*response.history, response)
            own = next((answer for answer in answers if "X-Repo-Commit" in answer.headers), response)
            self.facts = own.headers
            # The storage behind a redirect need not answer HEAD.
            yield response if method == "HEAD" and own.is_redirect else response.raise_for_status()

    @contextmanager
    def _attempt(self, retry: int, retries: int) -> Iterator[None]:
        """Wait after a failure that may pass, so that the caller's loop tries again, and explain any other."""
        try:
            yield
        except httpx.HTTPStatusError as error:
            status, wait = error.response.status_code, _retry_after(error.response) or 2**retry
            if status not in _PASSING_STATUSES or retry == retries or wait > _LONGEST_WAIT_SECONDS:
                raise self.error(f"HTTP {status} {error.response.reason_phrase}", self._remedy(status)) from error
            time.sleep(wait)
        except (httpx.RequestError, httpx.InvalidURL, OfflineModeIsEnabled) as error:
            # A machine that has had no answer at all probably has no network, and is told at once.
            dropped = isinstance(error, httpx.ReadError | httpx.ReadTimeout | httpx.RemoteProtocolError)
            if retry == retries or not (self.facts or dropped):
                raise self.error(str(error) or type(error).__name__, _NO_CONNECTION) from error
            time.sleep(2**retry - 1)

    def _remedy(self, status: int) -> str:
        if status in _PASSING_STATUSES:
            return "The server is busy. Run the command again later, to go on from what has arrived."
        if self.facts.get("X-Error-Code") == "EntryNotFound":
            return (
                "Pickled weights are never loaded, because they can run code. Give a revision that has the file, "
                f"as in hf:{self.repository}@refs/pr/1, or a folder with it."
            )
        return "Check the model's name, HF_ENDPOINT and, for a private model, HF_TOKEN."


def _download_timeout() -> float:
    return constants.HF_HUB_DOWNLOAD_TIMEOUT if "HF_HUB_DOWNLOAD_TIMEOUT" in os.environ else _TIMEOUT_SECONDS


def _after(spans: Sequence[Span], count: int) -> list[Span]:
    """Return the spans without their first `count` bytes."""
    left = []
    for start, end in spans:
        if count < end - start:
            left.append((start + count, end))
        count = max(count - (end - start), 0)
    return left


def _retry_after(response: Any) -> float:
    """Return the seconds that the server asks to be left alone, which it gives as a number or a date, or else 0."""
    text = response.headers.get("Retry-After", "")
    if date := parsedate_tz(text):
        return max(mktime_tz(date) - time.time(), 0)
    return int(text) if text.isdecimal() else 0
