"""JSON Lines, as NeMo and Hugging Face use it. A JSON array of objects, or an object of objects by id, reads too."""

import json
import re
from collections.abc import Iterator
from typing import Any

from emotune.formats.tables.limits import check_fill, read_text
from emotune.formats.tables.table import NESTED, Table, cell_text
from emotune.records.clips import ReadOptions
from emotune.records.errors import CorpusError

# Numbers stay as they were written, so that a long id loses no digit.
_DECODER = json.JSONDecoder(parse_int=str, parse_float=str)
_GAP = re.compile(r"\s*")


def read(path: str, options: ReadOptions) -> Table:
    columns: dict[str, list[str]] = {}
    count = filled = 0
    for record in _records(read_text(path), path):
        for name, value in record.items():
            if (column := columns.get(name)) is None:
                column = columns[name] = []
                check_fill(count, len(columns), filled, path)
            if len(column) < count:
                check_fill(count, len(columns), filled, path)
                column += [""] * (count - len(column))
            column.append(value if type(value) is str else _text(value))
        count, filled = count + 1, filled + len(record)
    check_fill(count, len(columns), filled, path)
    return Table(path, list(columns), [column + [""] * (count - len(column)) for column in columns.values()])


def _records(text: str, path: str) -> Iterator[dict[str, Any]]:
    position = 0
    while (gap := _GAP.match(text, position)) and (start := gap.end()) < len(text):
        try:
            value, position = _DECODER.raw_decode(text, start)
        except (json.JSONDecodeError, RecursionError) as error:
            line = getattr(error, "lineno", None) or text.count("\n", 0, start) + 1
            problem = getattr(error, "msg", "Nested too deeply")
            raise CorpusError(f"{path}, line {line}: not valid JSON. {problem}. Write one object a line.") from None
        if type(value) is dict and not (position >= len(text) - 4 and start < 4 and _is_keyed(value)):
            yield value
            continue
        records = list(value.values()) if type(value) is dict else value
        if type(records) is not list or not all(type(record) is dict for record in records):
            line = text.count("\n", 0, start) + 1
            raise CorpusError(f'{path}, line {line}: not an object. Write each clip like {{"path": "a.wav"}}.')
        yield from records


def _is_keyed(value: dict[str, Any]) -> bool:
    return len(value) > 1 and all(type(record) is dict for record in value.values())


def _text(value: Any) -> str:
    if isinstance(value, dict):  # The audio column of Hugging Face.
        value = value.get("path", value)
    if isinstance(value, list) and all(isinstance(item, str) for item in value):
        return "|".join(value)
    return NESTED if isinstance(value, dict | list) else cell_text(value)
