"""Writing files so that a kill or a full disk never leaves half of one."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from emotune.records.errors import EmotuneError

PathLike = str | os.PathLike[str]
# What a file holds, as bytes or as a seekable file object.
Content = bytes | BinaryIO


@contextmanager
def atomic_path(destination: PathLike) -> Iterator[Path]:
    """Yield a temporary path, which takes the destination's name only once it is whole and on disk."""
    final = Path(destination)
    try:
        if final.exists() and not final.is_file() and not final.is_dir():
            yield final  # A pipe or device, such as /dev/stdout, must not be replaced.
            return
        final = final.resolve()
        final.parent.mkdir(parents=True, exist_ok=True)
        temporary = final.with_name(f".{os.urandom(16).hex()}.partial")
        try:
            yield temporary
            with temporary.open("rb+") as written:
                os.fsync(written.fileno())
            if final.is_file():
                temporary.chmod(final.stat().st_mode)
            temporary.replace(final)
        finally:
            temporary.unlink(missing_ok=True)
    except BrokenPipeError:
        raise
    except OSError as error:
        raise EmotuneError(
            f"Cannot write {destination}: {error.strerror or error}. Check the path, permissions and free space."
        ) from error
