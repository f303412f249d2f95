"""The model file: safetensors arrays, and one JSON text in its metadata. Loading it executes nothing."""

import json
import os
import zlib
from dataclasses import asdict
from typing import NamedTuple

import numpy as np
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save

from emotune.methods.scorer import Scorer
from emotune.records.card import FeatureSet, Fitting, ModelCard
from emotune.records.errors import ModelError
from emotune.records.files import PathLike, atomic_path
from emotune.storage.parts import put_together, take_apart

FORMAT_VERSION = 1
MAX_MODEL_BYTES = 2 * 10**9


class Heard(NamedTuple):
    """Fingerprints of the clips that a model was fitted on, one a row."""

    labelled: np.ndarray
    unlabelled: np.ndarray


def write_model(path: PathLike, card: ModelCard, scorer: Scorer, heard: Heard) -> None:
    arrays = {f"heard.{name}": np.ascontiguousarray(prints) for name, prints in heard._asdict().items()}
    text = json.dumps({"card": asdict(card), "scorer": take_apart(scorer, arrays)})
    metadata = {"format_version": str(FORMAT_VERSION), "emotune": text, "crc32": _checksum(text, arrays)}
    content = save(arrays, metadata)
    _check_size(path, len(content))
    with atomic_path(path) as temporary:
        temporary.write_bytes(content)


def read_model(path: PathLike) -> tuple[ModelCard, Scorer, Heard]:
    if not os.path.isfile(path):
        raise ModelError(f"There is no model file {path}. Check the path, or make one with 'emotune adapt'.")
    _check_size(path, os.path.getsize(path))
    try:
        with safe_open(path, "np") as file:
            metadata = file.metadata()
            if int(metadata["format_version"]) > FORMAT_VERSION:
                raise ModelError(
                    f"{path} has format version {metadata['format_version']}, and this emotune reads up to "
                    f"{FORMAT_VERSION}. Upgrade emotune."
                )
            arrays = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
        if metadata["crc32"] != _checksum(metadata["emotune"], arrays):
            raise ValueError("the checksum does not match")
        content = json.loads(metadata["emotune"])
        scorer = put_together(content["scorer"], arrays)
        if not isinstance(scorer, Scorer):
            raise TypeError("it holds no scorer")
        return _card(content["card"]), scorer, Heard(*(arrays[f"heard.{name}"] for name in Heard._fields))
    except (SafetensorError, OSError, ValueError, TypeError, KeyError, AttributeError, RecursionError) as error:
        raise ModelError(
            f"{path} is damaged or is not an emotune model ({type(error).__name__}: {error}). "
            "Copy it again, or make it again with 'emotune train' or 'emotune adapt'."
        ) from error


def _card(fields: dict) -> ModelCard:
    features, classes = fields["features"], tuple(fields["classes"])
    if not all(isinstance(text, str) for text in (*classes, fields["method"], features["name"], features["version"])):
        raise TypeError("a name is not text")
    return ModelCard(
        classes,
        fields["method"],
        FeatureSet(**{**features, "columns": features["columns"] and tuple(features["columns"])}),
        tuple(Fitting(**{**each, "published": tuple(each["published"])}) for each in fields["history"]),
    )


def _checksum(text: str, arrays: dict[str, np.ndarray]) -> str:
    total = zlib.crc32(text.encode())
    for name, array in sorted(arrays.items()):
        total = zlib.crc32(array.tobytes(), zlib.crc32(f"{name} {array.dtype.str} {array.shape}".encode(), total))
    return f"{total:08x}"


def _check_size(path: PathLike, size: int) -> None:
    if size > MAX_MODEL_BYTES:
        raise ModelError(
            f"{path} has {size:,} bytes, and a model may have {MAX_MODEL_BYTES:,}. "
            "Check the path, or use a method that does not store its training clips, such as ridge."
        )
