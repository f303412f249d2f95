"""The publisher's weights, from a local folder or fetched one tensor at a time."""

import json
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import huggingface_hub as hub
import numpy as np
from huggingface_hub.utils import build_hf_headers, hf_raise_for_status, http_backoff
from safetensors import SafetensorError, safe_open

from emotune.features.whisper.variants import WEIGHTS_FILE, Variant
from emotune.records.errors import ModelError
from emotune.records.runtime import Progress

_TIMEOUT_SECONDS = 60
_DTYPES = {"F32": "<f4", "F16": "<f2"}


# The encoder's lowest layers, as float32 tensors under transformers' names.
Checkpoint = dict[str, np.ndarray]


def load_checkpoint(variant: Variant, progress: Progress) -> Checkpoint:
    """Read only the layers in use: for whisper-small, under a third of the publisher's file."""
    with _explained(variant):
        weights = _local_weights(variant)
        if weights is None:
            tensors = _fetch(variant, progress)
        else:
            with safe_open(weights, "np") as file:
                tensors = {name: file.get_tensor(name) for name in _in_use(file.keys(), variant.depth)}
    if not tensors:
        raise ModelError(f"{variant.source} holds no Whisper encoder. Give a folder that transformers saved.")
    return {name.split("encoder.", 1)[1]: tensor.astype(np.float32, copy=False) for name, tensor in tensors.items()}


def _local_weights(variant: Variant) -> Path | None:
    if variant.is_local:
        return Path(variant.source, WEIGHTS_FILE)
    cached = hub.try_to_load_from_cache(variant.source, WEIGHTS_FILE, revision=variant.revision)
    return Path(cached) if isinstance(cached, str) else None


def _in_use(names: Sequence[str], depth: int) -> list[str]:
    parts = ("conv", "embed_positions.", *(f"layers.{layer}." for layer in range(depth)))
    return [name for name in names if name.removeprefix("model.").startswith(tuple(f"encoder.{p}" for p in parts))]


def _fetch(variant: Variant, progress: Progress) -> dict[str, np.ndarray]:
    url = hub.hf_hub_url(variant.source, WEIGHTS_FILE, revision=variant.revision)
    # A safetensors file is the header's length in 8 bytes, a JSON header, and then the tensors' bytes.
    data_start = 8 + int.from_bytes(_byte_range(url, 0, 8), "little")
    header = json.loads(_byte_range(url, 8, data_start))
    entries = {name: header[name] for name in _in_use(list(header), variant.depth)}
    total = sum(end - start for start, end in (entry["data_offsets"] for entry in entries.values()))
    tensors, done = {}, 0
    for name, entry in entries.items():
        start, end = entry["data_offsets"]
        content = _byte_range(url, data_start + start, data_start + end)
        tensors[name] = np.frombuffer(content, _DTYPES[entry["dtype"]]).reshape(entry["shape"])
        done += len(content)
        progress(f"Downloading {variant.name} (MB)", done // 10**6, total // 10**6)
    return tensors


def _byte_range(url: str, start: int, end: int) -> bytes:
    headers = {**build_hf_headers(), "Range": f"bytes={start}-{end - 1}", "Accept-Encoding": "identity"}
    # No retries for the first bytes, so that a machine without a network is told at once.
    response = http_backoff("GET", url, headers=headers, timeout=_TIMEOUT_SECONDS, max_retries=5 if start else 0)
    hf_raise_for_status(response)
    if len(response.content) != end - start:
        raise OSError(f"asked for {end - start} bytes and got {len(response.content)}")
    return response.content


@contextmanager
def _explained(variant: Variant) -> Iterator[None]:
    try:
        yield
    except (SafetensorError, TypeError) as error:
        raise ModelError(
            f"Cannot read the weights of {variant.source} ({error}). They must be float32 or float16 safetensors."
        ) from error
    except (OSError, hub.utils.httpx.HTTPError) as error:
        raise ModelError(
            f"Cannot get the {variant.name} encoder from {variant.source} ({str(error).splitlines()[0]}). "
            "The first use needs a connection to huggingface.co. For a machine without one, run emotune once "
            "elsewhere and copy the 'encoders' folder of its cache (see 'emotune cache')."
        ) from error
