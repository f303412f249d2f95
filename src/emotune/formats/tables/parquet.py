"""Arrow's tables: Parquet as pandas, Hugging Face and audformat write it, and data frames and datasets in memory."""

import json
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute
import pyarrow.parquet

from emotune.formats.tables.header import plain
from emotune.formats.tables.limits import MAX_BYTES, check_shape, refuse_above
from emotune.formats.tables.table import NESTED, Column, Table, cell_text
from emotune.records.clips import ReadOptions, Waveform
from emotune.records.errors import CorpusError


def read(path: str, options: ReadOptions) -> Table:
    try:
        # An open file, because Arrow would take some paths for the address of a remote store.
        with open(path, "rb") as file:
            parquet = pyarrow.parquet.ParquetFile(file)
            about = parquet.metadata
            check_shape(about.num_rows, about.num_columns, path)
            unpacked = sum(about.row_group(group).total_byte_size for group in range(about.num_row_groups))
            refuse_above(MAX_BYTES, unpacked, "bytes once unpacked", path)
            # Text stays in its dictionary until its full size is known: one long value may stand in every row.
            schema = parquet.schema
            texts = [each.path for each in map(schema.column, range(len(schema))) if each.physical_type == "BYTE_ARRAY"]
            table = pyarrow.parquet.ParquetFile(file, metadata=about, read_dictionary=texts).read(use_threads=False)
        table.validate(full=True)
        refuse_above(MAX_BYTES, sum(map(_text_bytes, table.flatten().columns)), "bytes once unpacked", path)
        return from_arrow(table, path)
    except (pa.ArrowException, OSError, UnicodeError) as error:
        raise CorpusError(f"{path} cannot be read as Parquet ({str(error).strip()[:200]}). Export it again.") from error


def from_arrow(table: pa.Table, path: str) -> Table:
    """`path` names the table, and its paths count from there."""
    columns = {name: _plain(column) for name, column in zip(table.column_names, table.columns, strict=True)}
    for name, classes in _class_names(table.schema.metadata).items():
        if name in columns and pa.types.is_integer(table[name].type):
            columns[name] = [classes.get(code, "") for code in table[name].to_pylist()]
    for name in table.column_names:
        if any(audio := _recordings(name, table[name])):
            named = pa.types.is_struct(table[name].type) and table[name].type.get_field_index("path") >= 0
            columns = columns if named else {key: column for key, column in columns.items() if key != name}
            return Table(path, [*columns] or [""], [*columns.values()] or [[""] * len(table)], audio=audio)
    return Table(path, list(columns), list(columns.values()))


def from_frame(frame: Any) -> Table:
    """From a pandas DataFrame, or a Hugging Face dataset, whose audio is not decoded for this."""
    try:
        if hasattr(frame, "with_format"):
            table = frame.with_format("arrow")[:]
            return from_arrow(table.replace_schema_metadata(frame.features.arrow_schema.metadata), "dataset")
        frame = frame.reset_index() if any(frame.index.names) else frame
        return from_arrow(pa.table({str(name): _cells(frame[name]) for name in frame.columns}), "data frame")
    except (pa.ArrowException, AttributeError, TypeError) as error:
        raise CorpusError(
            f"The table cannot be read ({str(error)[:200]}). Give one DataFrame, or one split of a dataset."
        ) from error


def _cells(column: Any) -> pa.Array:
    """A column of Python objects may mix paths, text and numbers."""
    if column.dtype != object or any(isinstance(cell, dict | bytes) for cell in column):
        return pa.array(column, from_pandas=True)
    return pa.array(
        [None if gap else cell_text(cell) for cell, gap in zip(column, column.isna(), strict=True)], pa.string()
    )


def _recordings(name: str, column: pa.ChunkedArray) -> list[bytes | Waveform | None]:
    """A column's files as bytes, or its samples with their rate, as Hugging Face keeps both. Empty for any other."""
    fields = {each.name for each in column.type} if pa.types.is_struct(column.type) else set()
    if "bytes" in fields and plain(name) not in ("image", "video"):
        return pyarrow.compute.struct_field(column, "bytes").to_pylist()
    if fields >= {"array", "sampling_rate"}:
        return [
            Waveform(cell["array"].values.to_numpy(), cell["sampling_rate"].as_py()) if cell.is_valid else None
            for cell in column
        ]
    kind = column.type.value_type if pa.types.is_dictionary(column.type) else column.type
    return (
        column.to_pylist()
        if plain(name) in ("audio", "wav", "bytes") and kind in (pa.binary(), pa.large_binary())
        else []
    )


def _text_bytes(column: pa.ChunkedArray) -> int:
    if not pa.types.is_dictionary(column.type):
        return 0
    sizes = (pyarrow.compute.binary_length(chunk.dictionary).take(chunk.indices) for chunk in column.chunks)
    return sum(pyarrow.compute.sum(each).as_py() or 0 for each in sizes)


def _plain(column: pa.ChunkedArray) -> Column:
    """The column as text or numbers."""
    kind = column.type
    if pa.types.is_dictionary(kind):
        return column.cast(kind.value_type)
    if pa.types.is_struct(kind) and kind.get_field_index("path") >= 0:  # The audio column of Hugging Face.
        return _plain(column.flatten()[kind.get_field_index("path")])
    if pa.types.is_duration(kind):
        per_second = {"s": 1, "ms": 1e3, "us": 1e6, "ns": 1e9}[kind.unit]
        return ["" if count is None else repr(count / per_second) for count in column.cast(pa.int64()).to_pylist()]
    if pa.types.is_temporal(kind):
        return column.cast(pa.string())
    return [NESTED] * len(column) if pa.types.is_nested(kind) else column


def _class_names(metadata: dict[bytes, bytes] | None) -> dict[str, dict[int, str]]:
    """Hugging Face stores a class as a number, and the names beside the table."""
    with suppress(LookupError, TypeError, ValueError, AttributeError, RecursionError):
        features = json.loads((metadata or {})[b"huggingface"])["info"]["features"]
        return {
            name: dict(enumerate(map(cell_text, about["names"])))
            for name, about in features.items()
            if "names" in about
        }
    return {}


def write(path: Path, described: dict[str, list], columns: Sequence[str], values: np.ndarray) -> None:
    types = {"start": pa.float64(), "end": pa.float64(), "channel": pa.int32()}
    arrays = [pa.array(cells, types.get(name, pa.string())) for name, cells in described.items()]
    arrays += [pa.array(column, mask=np.isnan(column)) for column in np.ascontiguousarray(values.T)]
    with path.open("wb") as file:
        table = pa.table(arrays, names=[*described, *columns])
        pyarrow.parquet.write_table(table, file, use_dictionary=False, write_statistics=False)
