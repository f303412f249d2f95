"""One file of a model on the Hugging Face hub, through the hub's own cache."""

import io
from pathlib import Path
from typing import Any

from emotune.records.errors import ModelError
from emotune.records.runtime import Progress

CONFIG_FILE = "config.json"


def hub_file(repository: str, file: str, revision: str, progress: Progress) -> Path:
    """A file that is cached needs no network if `revision` is a commit, and does without one otherwise."""
    import huggingface_hub as hub

    class Bar(hub.utils.tqdm):
        def __init__(self, *arguments: Any, **options: Any) -> None:
            super().__init__(*arguments, **options | {"file": io.StringIO(), "disable": False})

        def display(self, *_: Any, **__: Any) -> None:
            progress(f"Downloading {repository} (MB)", int(self.n) // 10**6, int(self.total or 0) // 10**6)

    try:
        return Path(hub.hf_hub_download(repository, file, revision=revision, tqdm_class=Bar))
    except hub.errors.RemoteEntryNotFoundError as error:
        raise ModelError(
            f"{repository} has no {file} at {revision}. Pickled weights are never loaded, because they can run code. "
            f"Give a revision that has the file, as in hf:{repository}@refs/pr/1, or a folder with it."
        ) from error
    except (OSError, ValueError, hub.utils.httpx.HTTPError) as error:
        raise ModelError(
            f"Cannot get {file} of {repository!r} at {revision} ({str(error).splitlines()[0]}). "
            "Give a folder or a model's name on huggingface.co, such as hf:facebook/wav2vec2-base-960h. "
            "The first use of a name needs a connection."
        ) from error
