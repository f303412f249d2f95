"""Writing features as a table that this and other programs read."""

import os
from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np

from emotune.formats.manifest import FIELDS
from emotune.formats.tables import arff, delimited, npz, parquet
from emotune.records.clips import Clip
from emotune.records.errors import choose
from emotune.records.files import PathLike, atomic_path

# Each takes the columns that describe the clips, the features' names and their values.
FEATURE_FORMATS: dict[str, Callable[[Path, dict[str, list], Sequence[str], np.ndarray], None]] = {
    ".csv": delimited.write,
    ".parquet": parquet.write,
    ".npz": npz.write,
    ".arff": arff.write,
}


def check_feature_path(path: PathLike) -> None:
    """Refuse an unknown extension before any features are computed."""
    _writer(path)


def write_features(
    path: PathLike, clips: Sequence[Clip], columns: Sequence[str], values: np.ndarray, statuses: Sequence[str]
) -> None:
    """Write one row for each clip, in the format of the extension. Rows whose status is not "ok" have no values."""
    write = _writer(path)
    values = np.asarray(values, np.float32)
    if values.shape != (len(clips), len(columns)) or len(statuses) != len(clips):
        raise ValueError(f"Expected {len(clips)} statuses and values shaped {len(clips), len(columns)}: {values.shape}")
    failed = np.array([status != "ok" for status in statuses], bool)
    if not np.isnan(values[failed]).all():
        values = np.where(failed[:, None], np.float32("nan"), values)
    described = {name: [getattr(clip, name) for clip in clips] for name in FIELDS} | {"status": list(statuses)}
    described["path"] = [name.encode(errors="backslashreplace").decode() for name in described["path"]]
    with atomic_path(path) as temporary:
        write(temporary, described, columns, values)


def _writer(path: PathLike) -> Callable[[Path, dict[str, list], Sequence[str], np.ndarray], None]:
    return choose("feature file extension", os.path.splitext(path)[1].lower(), FEATURE_FORMATS)
