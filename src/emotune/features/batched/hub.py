"""One file of a model on the Hugging Face hub, through the hub's own cache."""

import io
from pathlib import Path
from typing import Any

from emotune.records.errors import ModelError
from emotune.records.runtime import Progress

CONFIG_FILE = "config.json"


def hub_file(repository: str, file: str, revision: str, progress: Progress) -> Path:
    """A file that is cached needs no network if `revision` is a commit, and does without one otherwise."""
    from huggingface_hub import hf_hub_download
    from huggingface_hub.errors import RemoteEntryNotFoundError
    from huggingface_hub.utils import tqdm

    class Bar(tqdm):
        def __init__(self, *arguments: Any, **options: Any) -> None:
            super().__init__(*arguments, **options | {"file": io.StringIO(), "disable": False})

        def display(self, *_: Any, **__: Any) -> None:
            progress(f"Downloading {repository} (MB)", int(self.n) // 10**6, int(self.total or 0) // 10**6)

    try:
        return Path(hf_hub_download(repository, file, revision=revision, tqdm_class=Bar))
    except RemoteEntryNotFoundError as error:
        raise ModelError(
            f"{repository} has no {file} at {revision}. Pickled weights are never loaded, because they can run code. "
            f"Give a revision that has the file, as in hf:{repository}@refs/pr/1, or a folder with it."
        ) from error
    except Exception as error:  # The hub's errors and those of its HTTP client share no narrower base.
        cause = str(error).strip().partition("\n")[0] or type(error).__name__
        raise ModelError(
            f"Cannot get {file} of {repository!r} at {revision} ({cause}). "
            "Give a folder or a model's name on huggingface.co, such as hf:facebook/wav2vec2-base-960h. "
            "The first use of a name needs a connection."
        ) from error
