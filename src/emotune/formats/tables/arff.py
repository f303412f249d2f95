"""Weka's ARFF, including the slightly invalid kind that SMILExtract writes."""

import re
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

from emotune.formats.tables.header import meaning
from emotune.formats.tables.limits import lines, read_text
from emotune.formats.tables.table import Table, columns_of, number_lines
from emotune.records.clips import ReadOptions
from emotune.records.errors import CorpusError

_QUOTED = r"""'(?:[^'\\]|\\.)*+'|"(?:[^"\\]|\\.)*+\""""
_ATTRIBUTE = re.compile(rf"@attribute\s+({_QUOTED}|[^\s{{]+)\s*(.*)", re.IGNORECASE)
_CELL = re.compile(rf"[\s,]*+({_QUOTED}|[^\s,%]+)")
_WEIGHT = re.compile(r"\{\s*[\d.eE+-]+\s*\}(?=\s*(%.*)?$)")
_ESCAPES = {"n": "\n", "r": "\r", "t": "\t"}
_ESCAPED = str.maketrans({"\\": "\\\\", "'": "\\'", "\n": "\\n", "\r": "\\r", "\t": "\\t"})


def read(path: str, options: ReadOptions) -> Table:
    numbered = enumerate(map(str.strip, lines(read_text(path, options.encoding))), 1)
    header: list[str] = []
    nominal, numeric = [], set()
    for number, line in numbered:
        if attribute := _ATTRIBUTE.match(line):
            if attribute[2].lower().startswith(("numeric", "real", "integer")):
                numeric.add(len(header))
            header.append(_unquoted(attribute[1]))
            nominal.append(attribute[2].startswith("{"))
        elif line.lower().startswith("@data") and header:
            if nominal[-1] and not any((meaning(name) or ("",))[0] == "label" for name in header):
                header[-1] = options.columns.get("label", header[-1] if meaning(header[-1]) else "class")
            columns = columns_of(_rows(numbered, len(header), path), len(header), path, number + 1)
            return Table(path, header, columns, number + 1, features=numeric)
    raise CorpusError(f"{path} has no @attribute lines followed by @data. Check that it is a whole ARFF file.")


def _rows(numbered: Iterator[tuple[int, str]], width: int, path: str) -> Iterator[list[str]]:
    for number, line in numbered:
        if not line or line[0] == "%":
            yield []
            continue
        if line[0] == "{":
            raise CorpusError(f"{path}, line {number}: sparse ARFF is not read. Save it with every value written out.")
        cells = _cells(_WEIGHT.sub("", line) if "{" in line else line)
        if len(cells) != width:
            raise CorpusError(
                f"{path}, line {number}: {len(cells)} values for {width} attributes. "
                "The file is cut short or mixes two feature sets; extract it again."
            )
        yield cells


def _cells(line: str) -> list[str]:
    """Split at commas and spaces alike, up to a comment. Only the stretch up to the last quote needs the slow way."""
    last_quote = max(line.rfind("'"), line.rfind('"'))
    cells, position = [], 0
    while position <= last_quote and (cell := _CELL.match(line, position)):
        cells.append(_unquoted(cell[1]))
        position = cell.end()
    return cells + line[position:].partition("%")[0].replace(",", " ").split()


def _unquoted(text: str) -> str:
    if len(text) < 2 or text[0] not in "'\"" or text[-1] != text[0]:
        return text
    return re.sub(r"""\\([nrt\\'"%])""", lambda match: _ESCAPES.get(match[1], match[1]), text[1:-1])


def _quoted(value: object) -> str:
    if isinstance(value, str):
        return f"'{value.translate(_ESCAPED)}'"
    return "?" if value is None else str(value)


def write(path: Path, described: dict[str, list], columns: Sequence[str], values: np.ndarray) -> None:
    types = dict.fromkeys(("start", "end", "channel"), "numeric")
    if classes := sorted(set(described["label"]) - {None}):
        types["label"] = "{" + ",".join(map(_quoted, classes)) + "}"
    with path.open("w", encoding="utf-8", newline="") as stream:
        stream.write("@relation emotune\n\n")
        stream.writelines(
            f"@attribute {name if name.isalnum() else _quoted(name)} {types.get(name, 'string')}\n"
            for name in described
        )
        stream.writelines(f"@attribute {_quoted(name)} numeric\n" for name in columns)
        stream.write("\n@data\n")
        for cells, numbers in zip(zip(*described.values(), strict=True), number_lines(values, "?"), strict=True):
            stream.write(f"{','.join(map(_quoted, cells))},{numbers}\n")
