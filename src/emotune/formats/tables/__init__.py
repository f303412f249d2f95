"""Files that hold a header and rows. Each module reads one format into a `Table`, and is chosen by the extension.

To add a format, write a module like `json_lines.py` and list it here.
"""

import importlib
import os
from types import ModuleType
from typing import TYPE_CHECKING

from emotune.formats.tables.limits import MAX_BYTES, refuse_above
from emotune.records.clips import ReadOptions
from emotune.records.errors import CorpusError

if TYPE_CHECKING:
    from emotune.formats.tables.table import Table

# Modules are named and not imported, so that reading audio loads none of their libraries.
TABLE_FORMATS = {
    ".csv": "delimited",
    ".tsv": "delimited",
    ".txt": "delimited",
    ".xlsx": "spreadsheet",
    ".xlsm": "spreadsheet",
    ".jsonl": "json_lines",
    ".ndjson": "json_lines",
    ".json": "json_lines",
    ".parquet": "parquet",
    ".arff": "arff",
    ".npz": "npz",
}


class NotAManifestError(CorpusError):
    """A table names neither audio files nor labels. In a folder of audio, it is clutter."""


def table_format(path: str) -> str | None:
    return TABLE_FORMATS.get(os.path.splitext(path)[1].lower())


def table_module(path: str) -> ModuleType:
    return importlib.import_module(f"emotune.formats.tables.{table_format(path)}")


def read_table(path: str, options: ReadOptions) -> Table:
    refuse_above(MAX_BYTES, os.path.getsize(path), "bytes", path)
    if not os.path.getsize(path):
        raise CorpusError(f"{path} is empty. It needs one row for each clip: save or export it again.")
    return table_module(path).read(path, options)
