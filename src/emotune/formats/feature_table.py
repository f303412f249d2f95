"""Tables whose numbers stand in for the audio: reading anyone's, and writing our own."""

import os
import re
from collections.abc import Sequence

import numpy as np

from emotune.formats.cells import MISSING, is_summary
from emotune.formats.locate import has_audio_suffix
from emotune.formats.manifest import FIELDS
from emotune.formats.other_columns import is_about_raters, with_other_columns
from emotune.formats.quantities import decimal_mark, number
from emotune.formats.table_clips import clips_of
from emotune.formats.tables import table_module
from emotune.formats.tables.header import meaning, plain, words
from emotune.formats.tables.table import Table, arrow_numbers, is_typed_as_numbers
from emotune.records.clips import Clip, Corpus, ReadOptions, extra_filler
from emotune.records.errors import CorpusError, choose
from emotune.records.files import PathLike, atomic_path
from emotune.records.labels import canonical_label, is_feeling

# A manifest may carry a few ratings and measurements. The smallest usual feature set is 12 cepstral coefficients.
MIN_FEATURES_BESIDE_AUDIO = 12
_NOT_A_FEATURE = re.compile(
    r"|unnamed\d+|index(level\d+)?|level0|row|frame(time|index)|age|gender|sex|split|session|confidence|status|"
    r"valence|arousal|dominance|sampl(e|ing)rate|(sentence|text)(id|code|index)|y(true|pred|train|test)?|"
    r"(encoded|numeric|num|int|true)?(y|emotion|emo|label|class|target|category|speaker)s?"
    r"(id|code|index|idx|enc|encoded|encoding|num|number|numeric|no|int)?"
)
_RATING_WORDS = frozenset({"rater", "rating", "annotator", "judge", "vote", "votes", "responses", "agreement"})
# The module of each has `write`, which takes the columns that describe the clips, the features' names and their values.
FEATURE_FORMATS = (".csv", ".parquet", ".npz", ".arff")


def is_own(table: Table) -> bool:
    """Whether the `features` command wrote it: the fields, the manifest's other columns, a status, and features."""
    return table.header[: len(FIELDS)] == list(FIELDS) and "status" in table.header[len(FIELDS) : -1][:101]


def feature_columns(table: Table, roles: dict[str, int]) -> list[int]:
    """The columns of numbers that are neither a role nor a well-known description of the clip."""
    if is_own(table):
        return list(range(table.header.index("status") + 1, len(table.header)))
    scores = "confidence" in table.header or "status" in table.header
    return [
        column
        for column, name in enumerate(table.header)
        if column not in roles.values()
        and not meaning(name)
        and not is_about_raters(name)
        and not is_feeling(canonical_label(name))
        # With fractions in it, y is a coordinate and not a class's number.
        and (not _NOT_A_FEATURE.fullmatch(plain(name)) or (plain(name) == "y" and count_measurements(table, [column])))
        and not (scores and name.startswith("p_"))
        and (_is_numeric(table, column) if table.features is None else column in table.features)
    ]


def count_measurements(table: Table, columns: list[int]) -> int:
    """How many of the columns could be measured from audio. Whole numbers alone are ids, counts or ratings."""
    if not any(re.search(r"[.,]\d*[1-9]|e-", cell) for column in columns for cell in table.peek(column)):
        return 0
    return sum(not any(map(_is_rating_word, words(table.header[column]))) for column in columns)


def _is_rating_word(word: str) -> bool:
    return word in _RATING_WORDS or ((len(word) > 3 or word == "sad") and is_feeling(canonical_label(word)))


def read_features(table: Table, roles: dict[str, int], columns: list[int], options: ReadOptions) -> Corpus:
    """A missing value is NaN in its vector."""
    if not columns:
        raise CorpusError(f"{table.path} has no columns of numbers. A feature table needs at least one.")
    if sum(bool(re.fullmatch(r"-?\d+[.,]\d+(e[+-]?\d+)?", table.header[c], re.I)) for c in columns) > len(columns) / 2:
        raise CorpusError(f"{table.path} begins with numbers. Add a first row that names the columns.")
    values = np.empty((len(columns), len(table)), np.float32)
    mark = decimal_mark((cell for column in columns[:200] for cell in table.peek(column, 20)), table.separator)
    names = table.text(roles["path"]) if "path" in roles else [""] * len(table)
    table.ignored = set() if is_own(table) or table.features else _not_data(table, columns, names)
    with np.errstate(over="ignore"):
        for place, column in enumerate(columns):
            values[place] = _numbers(table, column, mark)
    empty = np.all(np.isnan(values), axis=0)
    # A row without values keeps its place if it is a clip that failed, and not a blank row or a note.
    labels = table.text(roles["label"]) if "label" in roles else [""] * len(table)
    rows = [
        row
        for row, name in enumerate(names)
        if row not in table.ignored
        and (not empty[row] or has_audio_suffix(name) or (name and is_own(table)) or labels[row])
    ]
    if not rows:
        raise CorpusError(f"{table.path} has a header but no rows of features. Extract them again.")
    vectors = np.ascontiguousarray(values.T if len(rows) == len(table) else values.T[rows])
    file = os.path.basename(table.path)
    # SMILExtract quotes its names, and calls every row "unknown" unless it is told otherwise.
    names = [
        name[1:-1] if len(name) > 1 and name[0] == name[-1] == "'" and not is_own(table) else name for name in names
    ]
    paths = [
        f"{file}#{place}" if names[row] in ("", "unknown", "noname") else names[row]
        for place, row in enumerate(rows, 1)
    ]
    clips = clips_of(table, roles, rows, paths, options, vectors)
    header = tuple(table.header[column] for column in columns)
    if not is_own(table):
        _refuse_label_codes(table, header, vectors, [clip.label for clip in clips])
    clips = with_other_columns(clips, table, roles, rows, options, features=columns)
    return Corpus(os.path.splitext(file)[0], tuple(clips), "feature table", columns=header)


def _refuse_label_codes(table: Table, header: tuple[str, ...], vectors: np.ndarray, labels: list[str | None]) -> None:
    """A column that only numbers the classes would give any model a perfect score."""
    rows = [row for row, label in enumerate(labels) if label][:: len(labels) // 2000 + 1]
    classes, firsts, codes = np.unique([labels[row] or "" for row in rows], return_index=True, return_inverse=True)
    if len(rows) < len(classes) + 10:  # Too few to rule out chance.
        return
    values = vectors[rows]
    follows_label = ((values == values[firsts][codes]) & (values == np.round(values))).all(axis=0)
    for column in np.flatnonzero(follows_label & (values != values[0]).any(axis=0)):
        raise CorpusError(
            f"{table.path}: {header[column]!r} is a code for the label, not a feature. Remove the column."
        )


def _not_data(table: Table, columns: list[int], names: list[str]) -> set[int]:
    """A row of units below the header, repeats of the header, and totals at the foot."""
    rows = {
        row
        for row, cell in enumerate(table.peek(columns[0], None))
        if cell == table.header[columns[0]] and not cell.isdigit()
    }
    rows |= {row for row in range(len(table))[-3:] if is_summary(names[row])}
    first = [table.cell(column, 0) for column in columns[:20]] if len(table) else []
    if set(first) - MISSING and not any(character.isdigit() for character in "".join(first)):
        rows.add(0)
    return rows


def _is_numeric(table: Table, column: int) -> bool:
    if is_typed_as_numbers(table.columns[column]):
        return True
    cells = [cell for cell in table.peek(column, 8) if cell not in MISSING]
    cells = cells or [cell for cell in table.peek(column, None) if cell not in MISSING][:8]
    numeric = 0
    for cell in cells:
        try:
            number(cell, ".")
            numeric += 1
        except ValueError:
            numeric += bool(re.fullmatch(r"-?[\d.]+,\d+", cell))
    return numeric >= max(len(cells) / 2, 1)


def _numbers(table: Table, column: int, mark: str | None) -> np.ndarray | list[float]:
    cells = table.columns[column]
    if not isinstance(cells, list) and (numbers := arrow_numbers(cells, mark)) is not None:
        return numbers
    texts = table.text(column)
    try:
        if mark == "." or (mark == "," and "." not in "".join(texts)):
            plain_texts = texts if mark == "." else (text.replace(",", ".") for text in texts)
            return [np.nan if text in MISSING else float(text) for text in plain_texts]
    except ValueError:
        pass
    values = []
    for row, text in enumerate(texts):
        try:
            values.append(number(text, mark))
        except ValueError as error:
            problem = f"{text[:60]!r} in {table.header[column]!r} {error}. Write it like 1234.5, or leave it empty."
            raise table.error(row, problem) from None
    return values


def check_feature_path(path: PathLike) -> None:
    """Refuse an unknown extension, before any features are computed."""
    choose("feature file extension", os.path.splitext(path)[1].lower(), dict.fromkeys(FEATURE_FORMATS))


def write_features(
    path: PathLike, clips: Sequence[Clip], columns: Sequence[str], values: np.ndarray, statuses: Sequence[str]
) -> None:
    """Write one row for each clip, in the format of the extension. Rows whose status is not "ok" have no values."""
    check_feature_path(path)
    values = np.asarray(values, np.float32)
    if values.shape != (len(clips), len(columns)) or len(statuses) != len(clips):
        raise ValueError(f"Expected {len(clips)} statuses and values shaped {len(clips), len(columns)}: {values.shape}")
    failed = np.array([status != "ok" for status in statuses], bool)
    if not np.isnan(values[failed]).all():
        values = np.where(failed[:, None], np.float32("nan"), values)
    described = {name: [getattr(clip, name) for clip in clips] for name in FIELDS}
    for pairs in zip(*map(extra_filler(clips), clips), strict=True):
        described[pairs[0][0]] = [cell for _, cell in pairs]
    described["status"] = list(statuses)
    described["path"] = [name.encode(errors="backslashreplace").decode() for name in described["path"]]
    with atomic_path(path) as temporary:
        table_module(os.fspath(path)).write(temporary, described, columns, values)
