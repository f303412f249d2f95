"""Who is scored with whom. No split looks at a label."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from emotune.methods.adapter import Split
from emotune.records.clips import Clip, Corpus
from emotune.records.errors import CorpusError, OptionError, choose

_MOST_FOLDS = 10
_CLIP_FOLDS = 5
_TRAINING_FOLD = re.compile(r"train(ing)?([ _-]?set)?", re.IGNORECASE)
_SPLIT_NAME = re.compile(r"(train|dev|val|test|eval)[a-z _-]*\d?", re.IGNORECASE)
NEVER_SCORED = -1


@dataclass(frozen=True)
class Folds:
    """`of_row` counts from 0, or is NEVER_SCORED. `how` is the rule in words.

    Every split of them is still to pass the guard, which takes out the copies of scored recordings.
    """

    of_row: np.ndarray
    how: str
    warning: str | None = None

    def splits(self) -> Iterator[Split]:
        for fold in np.unique(self.of_row[self.of_row != NEVER_SCORED]):
            yield self._split(self.of_row == fold)

    def halves(self) -> Iterator[Split]:
        """The odd folds against the even ones, and then the reverse."""
        if NEVER_SCORED in self.of_row:
            yield self._split(self.of_row != NEVER_SCORED)
        else:
            yield from (self._split(self.of_row % 2 == parity) for parity in (1, 0))

    def _split(self, scored: np.ndarray) -> Split:
        training = np.flatnonzero(self.of_row == NEVER_SCORED if NEVER_SCORED in self.of_row else ~scored)
        return Split(training, training[:0], np.flatnonzero(scored))


def named_splits(clips: Sequence[Clip]) -> dict[str, np.ndarray]:
    """If the folds are splits such as train, dev and test: a mask for each that is scored, the test split first."""
    names = {clip.fold for clip in clips if clip.fold is not None}
    if not any(_SPLIT_NAME.fullmatch(name) for name in names):
        return {}
    scored = [name for name in names if not _TRAINING_FOLD.fullmatch(name)]
    scored.sort(key=lambda name: (not name.lower().startswith("test"), name.lower().startswith(("dev", "val")), name))
    return {name: np.array([clip.fold == name for clip in clips]) for name in scored}


def make_folds(name: str, clips: Sequence[Clip], count: int | None = None) -> Folds:
    """The corpus's own folds if it has them, or else speakers kept apart, or else recordings kept apart."""
    if count is not None and count < 2:
        raise OptionError(f"Cannot evaluate with {count} folds. Ask for two or more.")
    if count is None and any(clip.fold is not None for clip in clips):
        return _given_folds(name, clips)
    units, kind = resampling_units(clips)
    warning = _speaker_warning(clips)
    if units.max() < 1:
        raise CorpusError(f"{name} has one usable clip, which cannot be split. Give more clips.")
    count = min(count or (_MOST_FOLDS if kind == "speakers" else _CLIP_FOLDS), units.max() + 1)
    sizes, load, fold_of_unit = np.bincount(units), np.zeros(count, int), np.zeros(units.max() + 1, int)
    for unit in np.argsort(-sizes, kind="stable"):
        fold_of_unit[unit] = load.argmin()
        load[fold_of_unit[unit]] += sizes[unit]
    return Folds(fold_of_unit[units], f"{count} folds that keep {kind} apart", warning)


def shared_classes(corpora: Sequence[Corpus], named: Sequence[str] | None) -> tuple[str, ...]:
    """The `named` classes, which every corpus must have, or else all that the corpora share."""
    shared = tuple(named or sorted(set.intersection(*(set(each.classes) for each in corpora))))
    if len(shared) < 2 or not all(set(shared) <= set(each.classes) for each in corpora):
        found = "; ".join(f"{each.name} has {', '.join(each.classes) or 'no labels'}" for each in corpora)
        needed = ", ".join(named) if named else "the same two classes or more"
        raise CorpusError(f"Every corpus needs labelled clips of {needed}, but {found}. Use --map or --classes.")
    return shared


def groups_of(clips: Sequence[Clip], column: str) -> dict[str, np.ndarray]:
    """A mask of the clips for each value of a column. Numbers with over eight values are put into quarters."""
    described = [
        {"speaker": c.speaker, "fold": c.fold, "label": c.label} | {k.lower(): v for k, v in c.extra} for c in clips
    ]
    choose("column", column.lower(), dict.fromkeys(name for each in described for name in each))
    cells = np.array([each.get(column.lower()) or "" for each in described])
    groups = {name or "(none)": cells == name for name in np.unique(cells).tolist()}
    try:
        numbers = np.array([float(cell.replace(",", ".") or "nan") for cell in cells])
    except ValueError:
        return groups
    if len(groups) <= 8 or column.lower() in ("speaker", "fold"):
        return groups
    quarter = np.searchsorted(np.nanquantile(numbers, [0.25, 0.5, 0.75]), numbers)
    masks = [rows for each in range(4) if (rows := (quarter == each) & ~np.isnan(numbers)).any()]
    quarters = {f"{numbers[rows].min():g} to {numbers[rows].max():g}": rows for rows in masks}
    return quarters | ({"(none)": missing} if (missing := np.isnan(numbers)).any() else {})


def resampling_units(clips: Sequence[Clip]) -> tuple[np.ndarray, str]:
    """A number for each clip's independent unit, and what the units are. A clip with no speaker goes by its file."""
    if len({clip.speaker for clip in clips} - {None}) >= 2:
        keys, kind = [(clip.speaker, None if clip.speaker else clip.path) for clip in clips], "speakers"
    elif len({clip.path for clip in clips}) >= _CLIP_FOLDS:
        keys, kind = [(None, clip.path) for clip in clips], "recordings"
    else:
        return np.arange(len(clips)), "clips"
    numbers: dict[tuple[str | None, str | None], int] = {}
    return np.array([numbers.setdefault(key, len(numbers)) for key in keys], int), kind


def _speaker_warning(clips: Sequence[Clip]) -> str | None:
    unknown = sum(clip.speaker is None for clip in clips)
    if unknown:
        whom = "Speakers are unknown" if unknown == len(clips) else f"Speakers are unknown for {unknown} clips"
        return f"{whom}, so a voice may be both trained on and scored, which raises the score. Add a speaker column."
    if len({clip.speaker for clip in clips}) == 1:
        return "There is one speaker, so the score holds for that voice only."
    return None


def _given_folds(name: str, clips: Sequence[Clip]) -> Folds:
    if missing := next((clip for clip in clips if clip.fold is None and clip.label is not None), None):
        raise CorpusError(f"{name}: {missing.path} has a label but no fold. Fill the fold column, or give --folds.")
    given = {clip.fold for clip in clips if clip.fold is not None}
    names = sorted(given, key=lambda fold: (len(fold), fold) if fold.isdecimal() else (np.inf, fold))
    if len(names) < 2:
        raise CorpusError(f"{name} has only the fold {names[0]!r}. Give two or more, or give --folds.")
    scored = [fold for fold in names if not _TRAINING_FOLD.fullmatch(fold)]
    number = {fold: scored.index(fold) if fold in scored else NEVER_SCORED for fold in names}
    # An unlabelled clip without a fold goes with its speaker.
    of_speaker = {clip.speaker: number[clip.fold] for clip in clips if clip.fold is not None}
    of_row = np.array(
        [of_speaker.get(c.speaker, number[names[0]]) if c.fold is None else number[c.fold] for c in clips]
    )
    sides = of_row != NEVER_SCORED if len(scored) < len(names) else of_row
    pairs = {(clip.speaker, side) for clip, side in zip(clips, sides.tolist(), strict=True) if clip.speaker}
    shared = len(pairs) > len({speaker for speaker, _ in pairs})
    warning = "The folds share speakers, so the score is higher than on new voices." if shared else None
    return Folds(of_row, f"the corpus's own {len(names)} folds", warning or _speaker_warning(clips))
