"""The model file: safetensors arrays, and one JSON text in its metadata. Loading it executes nothing."""

import dataclasses
import json
import os
import zlib
from dataclasses import asdict
from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save

from emotune.features.fingerprint import FINGERPRINT_BYTES
from emotune.methods.catalog import HEAD_PARTS
from emotune.methods.heads import Head
from emotune.model import Adaptation, Alert, CorpusRecord, FeatureSet, Model, ModelCard, Seen
from emotune.records.errors import ModelError
from emotune.records.files import PathLike, atomic_path

FORMAT_VERSION = 2
STARTER, FAST_STARTER = (Path(__file__).with_name(name) for name in ("starter.emotune", "fast.emotune"))
MAX_MODEL_BYTES = 2 * 10**9
_MOST_COLUMNS = 10**7


def write_model(model: Model, path: PathLike) -> None:
    arrays = {f"seen.{name}": np.ascontiguousarray(rows) for name, rows in model.seen._asdict().items()}
    card = asdict(model.card)
    content = {
        "encoder": card.pop("features"),
        "card": card,
        "base": {"classes": model.base_classes, "head": _taken_apart(model.base, arrays, "base")},
        "adaptation": model.adaptation
        and {name: _taken_apart(part, arrays, f"adaptation.{name}") for name, part in vars(model.adaptation).items()},
    }
    text = json.dumps(content)
    data = save(arrays, {"format_version": str(FORMAT_VERSION), "emotune": text, "crc32": _checksum(text, arrays)})
    _check_size(path, len(data))
    with atomic_path(path) as temporary:
        temporary.write_bytes(data)


def as_model(model: Model | PathLike | None) -> Model:
    """A model as it is, or from its file. None is the starter, and "fast" the fast one unless a file has that name."""
    if model == "fast" and not os.path.isfile("fast"):
        return read_model(FAST_STARTER)
    return model if isinstance(model, Model) else read_model(STARTER if model is None else model)


def read_model(path: PathLike) -> Model:
    if not os.path.isfile(path):
        raise ModelError(f"There is no model file {path}. Check the path, or make one with 'emotune adapt'.")
    _check_size(path, os.path.getsize(path))
    try:
        with safe_open(path, "np") as file:
            metadata = file.metadata()
            if (version := int(metadata["format_version"])) > FORMAT_VERSION:
                raise ModelError(
                    f"{path} has format version {version}, and this emotune reads up to {FORMAT_VERSION}. "
                    "Upgrade emotune."
                )
            arrays = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
        if metadata["crc32"] != _checksum(metadata["emotune"], arrays):
            raise ValueError("the checksum does not match")
        content = json.loads(metadata["emotune"])
        model = _model(*_from_format_1(content, arrays)) if version == 1 else _model(content, arrays)
        _try_out(model)
        return model
    except (SafetensorError, OSError, ValueError, TypeError, LookupError, AttributeError, RecursionError) as error:
        raise ModelError(
            f"{path} is damaged or is not an emotune model ({type(error).__name__}: {error}). "
            "Copy it again, or make it again with 'emotune train' or 'emotune adapt'."
        ) from error


def _from_format_1(content: Any, arrays: dict[str, np.ndarray]) -> tuple[Any, dict[str, np.ndarray]]:
    """Format 1 has one head, into which any adaptation is folded. That becomes the base."""
    card, head = content["card"], content["scorer"]
    parts = head["fields"]
    if head["class"] == "RidgeScorer":
        head["class"] = "RidgeHead"
        parts["temperatures"] = (1 / np.array(parts.pop("sharpness"), float)).tolist()
    else:
        parts["trained"] = parts.pop("taught")
    seen = Seen(arrays["heard.labelled"], arrays["heard.labelled"][:0], arrays["heard.unlabelled"])
    base = {"classes": card["classes"], "head": head}
    return (
        {"encoder": card["features"], "card": card, "base": base, "adaptation": None},
        arrays | {f"seen.{name}": rows for name, rows in seen._asdict().items()},
    )


def _model(content: Any, arrays: dict[str, np.ndarray]) -> Model:
    history = tuple(_record(CorpusRecord, each) for each in content["card"]["history"])
    alert = content["card"].get("alert")
    parts = {"features": _record(FeatureSet, content["encoder"]), "alert": alert and _record(Alert, alert)}
    card = _record(ModelCard, content["card"] | parts | {"history": history})
    adaptation = content["adaptation"] and {
        key: _put_together(tree, arrays) for key, tree in content["adaptation"].items()
    }
    return Model(
        card,
        _put_together(content["base"]["head"], arrays),
        tuple(content["base"]["classes"]),
        Seen(*(arrays[f"seen.{name}"] for name in Seen._fields)),
        _record(Adaptation, adaptation) if adaptation else None,
    )


def _record(kind: Any, stored: dict[str, Any]) -> Any:
    """A dataclass from those of the stored fields that it has, so that a release can add and drop others."""
    known = {key: value for key, value in stored.items() if key in kind.__dataclass_fields__}
    return kind(**{key: tuple(value) if isinstance(value, list) else value for key, value in known.items()})


def _try_out(model: Model) -> None:
    """Parts that do not fit together fail here, and not in the middle of a job."""
    card, width, adaptation = model.card, model.card.features.width, model.adaptation
    names = (card.method, card.features.name, card.features.version, *(record.corpus for record in card.history))
    speakers = adaptation.speakers if adaptation else ()
    if not all(isinstance(text, str) for text in (*names, *card.classes, *model.base_classes, *card.terms, *speakers)):
        raise TypeError("a name is not text")
    if card.alert and not (card.alert.name in card.classes and 0 < card.alert.threshold <= 1):
        raise ValueError("its alert does not fit its classes")
    if not 0 < width <= _MOST_COLUMNS:
        raise ValueError(f"it reads {width} features")
    for head, classes in (
        (model.base, model.base_classes),
        (adaptation.head if adaptation else model.base, card.classes),
    ):
        if not isinstance(head, Head):
            raise TypeError("it holds no head")
        found = head.probabilities(np.zeros((1, width), np.float32), np.array([""]))
        if found.shape != (1, len(classes) * (1 + card.ratings)) or not np.isfinite(found).all():
            raise ValueError("its weights do not fit its classes")
    if any(rows.shape[1:] != (FINGERPRINT_BYTES,) for rows in model.seen):
        raise ValueError("its fingerprints have another length")
    if adaptation:
        shapes = [
            rows.shape for rows in (adaptation.features, adaptation.targets, adaptation.fingerprints, adaptation.seen)
        ]
        if shapes != [
            (len(speakers), *rest)
            for rest in ((width,), (len(card.classes) * (1 + card.ratings),), (FINGERPRINT_BYTES,), ())
        ]:
            raise ValueError("the clips that it keeps do not fit together")
        if not 0 <= adaptation.conversational <= 1:
            raise ValueError("its share of segments is no share")


def _checksum(text: str, arrays: dict[str, np.ndarray]) -> str:
    total = zlib.crc32(text.encode())
    for name, array in sorted(arrays.items()):
        total = zlib.crc32(
            array.reshape(-1).data, zlib.crc32(f"{name} {array.dtype.str} {array.shape}".encode(), total)
        )
    return f"{total:08x}"


def _check_size(path: PathLike, size: int) -> None:
    if size > MAX_MODEL_BYTES:
        raise ModelError(
            f"{path} has {size:,} bytes, and a model may have {MAX_MODEL_BYTES:,}. "
            "Check the path, or use a method that does not store its training clips, such as ridge."
        )


def _taken_apart(value: Any, arrays: dict[str, np.ndarray], name: str) -> Any:
    """A head as a JSON tree, whose arrays are added to `arrays`."""
    if isinstance(value, np.ndarray):
        arrays[name] = np.require(value, requirements="C")
        return {"array": name}
    if dataclasses.is_dataclass(value):
        fields = {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
        parts = {key: _taken_apart(part, arrays, f"{name}.{key}") for key, part in fields.items()}
        return {"class": type(value).__name__, "fields": parts}
    if isinstance(value, tuple):
        return [_taken_apart(part, arrays, f"{name}.{index}") for index, part in enumerate(value)]
    return value.item() if isinstance(value, np.generic) else value


def _put_together(tree: Any, arrays: dict[str, np.ndarray]) -> Any:
    """The head of a JSON tree. Only the classes in HEAD_PARTS can be made."""
    if isinstance(tree, list):
        return tuple(_put_together(part, arrays) for part in tree)
    if not isinstance(tree, dict):
        return tree
    if "array" in tree:
        return arrays[tree["array"]]
    part = getattr(import_module(HEAD_PARTS[tree["class"]]), tree["class"])
    return _record(part, {key: _put_together(value, arrays) for key, value in tree["fields"].items()})
