"""The model file: safetensors arrays, and one JSON text in its metadata. Loading it executes nothing."""

import json
import os
import zlib
from dataclasses import asdict, replace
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
_MOST_COLUMNS = 10**7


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
        card = _card(content["card"])
        _try_out(scorer, card)
        return card, scorer, Heard(*(arrays[f"heard.{name}"] for name in Heard._fields))
    except (SafetensorError, OSError, ValueError, TypeError, LookupError, AttributeError, RecursionError) as error:
        raise ModelError(
            f"{path} is damaged or is not an emotune model ({type(error).__name__}: {error}). "
            "Copy it again, or make it again with 'emotune train' or 'emotune adapt'."
        ) from error


def _card(fields: dict) -> ModelCard:
    features = FeatureSet(**fields["features"])
    features = replace(features, columns=features.columns and tuple(features.columns))
    history = tuple(Fitting(**{**each, "published": tuple(each["published"])}) for each in fields["history"])
    card = ModelCard(tuple(fields["classes"]), fields["method"], features, history)
    texts = (*card.classes, *card.terms, card.method, features.name, features.version, *(f.corpus for f in history))
    if not all(isinstance(text, str) for text in texts):
        raise TypeError("a name is not text")
    return card


def _try_out(scorer: Scorer, card: ModelCard) -> None:
    """Parts that do not fit together fail here, and not in the middle of a job."""
    if not 0 < card.features.width <= _MOST_COLUMNS:
        raise ValueError(f"it reads {card.features.width} features")
    found = scorer.probabilities(np.zeros((1, card.features.width), np.float32), np.array([""]))
    if found.shape != (1, len(card.classes)) or not np.isfinite(found).all():
        raise ValueError("its weights do not fit its classes")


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
