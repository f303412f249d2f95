"""NumPy archives without pickles: `features` (clips by columns), `columns`, and one array for each other field."""

import zipfile
import zlib
from collections.abc import Sequence
from pathlib import Path
from tokenize import TokenError
from typing import Any

import numpy as np
import pyarrow as pa

from emotune.formats.tables.limits import MAX_BYTES, check_shape, check_unpacked
from emotune.formats.tables.table import Table, cell_text
from emotune.records.clips import ReadOptions
from emotune.records.errors import CorpusError

_DAMAGE = (ValueError, EOFError, RuntimeError, SyntaxError, TokenError, MemoryError, zipfile.BadZipFile, zlib.error)


def read(path: str, options: ReadOptions) -> Table:
    try:
        with zipfile.ZipFile(path) as archive:
            check_unpacked(archive, MAX_BYTES, path)
            arrays = {
                name.removesuffix(".npy"): np.lib.format.read_array(archive.open(name), allow_pickle=False)
                for name in archive.namelist()
            }
        for array in arrays.values():  # NumPy does not check text that it loads.
            if array.dtype.kind == "U":
                array.tobytes().decode("utf-32-be" if array.dtype.byteorder == ">" else "utf-32-le")
    except CorpusError:
        raise
    except _DAMAGE as error:
        raise CorpusError(f"{path} cannot be read as NPZ ({error}). Save it again without object arrays.") from error
    values = arrays.pop("features", np.empty(0))
    if values.ndim != 2 or values.dtype.kind not in "fiu":
        raise CorpusError(
            f"{path} has no array 'features' of numbers, shaped (clips, columns). Save it under that name."
        )
    check_shape(len(values), values.shape[1], path)
    names = arrays.pop("columns", np.arange(values.shape[1]))
    if names.shape != values.shape[1:]:
        raise CorpusError(f"{path} has {names.size} names in 'columns' for {values.shape[1]} features. Give one each.")
    described = {name: array for name, array in arrays.items() if array.shape == values.shape[:1]}
    columns = [list(map(cell_text, _items(array))) for array in described.values()]
    columns += map(pa.array, np.ascontiguousarray(values.T, np.float32))
    return Table(path, [*described, *map(str, _items(names))], columns, features=range(len(described), len(columns)))


def _items(array: np.ndarray) -> list:
    return [item.decode(errors="surrogateescape") if isinstance(item, bytes) else item for item in array.tolist()]


def write(path: Path, described: dict[str, list], columns: Sequence[str], values: np.ndarray) -> None:
    arrays: dict[str, Any] = {
        name: np.array(cells, float) if name in ("start", "end", "channel") else np.array([c or "" for c in cells], str)
        for name, cells in described.items()
    }
    with path.open("wb") as file:
        np.savez(file, **arrays, columns=np.array(columns, str), features=values)
