"""The matrix of training on each corpus and scoring on each, for any methods, feature sets and seeds."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from importlib.metadata import version
from itertools import product
from typing import NamedTuple

import numpy as np

from emotune.dataset import Features, feature_set
from emotune.evaluation import transfer_scores
from emotune.inputs import Inputs, corpus
from emotune.methods.catalog import DEFAULT_METHOD, method_named
from emotune.records.choices import Choices, parse_choices
from emotune.records.clips import READING, ReadOptions, Row
from emotune.records.errors import CorpusError, OptionError
from emotune.records.labels import Classes, parse_classes
from emotune.records.runtime import RUNTIME, Runtime, no_progress
from emotune.scoring import protocols
from emotune.scoring.folds import headline_rows, make_folds, resampling_units
from emotune.scoring.metrics import Score
from emotune.training import base_model, labelled_features, source_rows


class Entry(NamedTuple):
    """One cell. Its score's repeats are the seeds, and its interval comes from resampling the target's speakers."""

    source: str
    target: str
    method: str
    features: str
    score: Score


@dataclass(frozen=True)
class Comparison:
    """`command` is the command line that made it, if one did."""

    corpora: tuple[str, ...]
    classes: tuple[str, ...]
    seeds: tuple[int, ...]
    entries: tuple[Entry, ...] = field(repr=False)
    version: str = field(default_factory=lambda: version("emotune"))
    command: str = ""

    @property
    def rows(self) -> list[Row]:
        made: Row = {"classes": " ".join(self.classes), "seeds": " ".join(map(str, self.seeds))}
        made |= {"version": self.version, "command": self.command}
        return [
            {
                "source": source,
                "target": target,
                "method": str(method),
                "features": str(features),
                "setting": score.setting,
            }
            | dict(zip(("uar", "uar_low", "uar_high"), np.round([score.uar, *score.interval], 2).tolist(), strict=True))
            | made
            for source, target, method, features, score in self.entries
        ]

    def matrices(self) -> dict[tuple[str, str, str], dict[tuple[str, str], Score]]:
        """For each method, feature set and setting, the scores by source and target."""
        found: dict[tuple[str, str, str], dict[tuple[str, str], Score]] = defaultdict(dict)
        for source, target, method, features, score in self.entries:
            found[method, features, score.setting][source, target] = score
        return found


def compare(
    *corpora: Inputs,
    method: Choices = None,
    features: Choices = None,
    classes: Classes = None,
    labels: int = 0,
    seeds: int = 1,
    seed: int = 0,
    reading: ReadOptions = READING,
    runtime: Runtime = RUNTIME,
) -> Comparison:
    """Train on each corpus and score on each, in `classes` or else in those that all the corpora share.

    The settings are "alone", "0 labels", in which the target's clips are used without labels, and, with `labels`, that
    many random ones from the target's other half. The diagonal is cross-validation. The seeds count from `seed`.
    """
    if not 1 <= seeds <= 1000 or labels < 0:
        raise OptionError(f"Found {seeds} seeds and {labels} labels. Give 1 to 1000 seeds, and 0 labels or more.")
    read, methods = (
        [corpus(each, reading=reading) for each in corpora or [[]]],
        parse_choices(method) or [DEFAULT_METHOD],
    )
    shared = parse_classes(classes) or tuple(sorted(set.intersection(*(set(each.classes) for each in read))))
    if len(shared) < 2 or not all(set(shared) <= set(each.classes) for each in read):
        found = "; ".join(f"{each.name} has {', '.join(each.classes) or 'no labels'}" for each in read)
        raise CorpusError(f"Every corpus needs the same two classes or more, but {found}. Use --map or --classes.")
    uses = Counter(each.name for each in read)
    read = [replace(each, name=f"{each.name} {n}") if uses[each.name] > 1 else each for n, each in enumerate(read, 1)]
    is_random = {name: bool(labels) or hasattr(method_named(name), "random_state") for name in methods}
    sets = [feature_set(name, read[0], runtime) for name in parse_choices(features)] or [
        feature_set(None, read[0], runtime)
    ]
    used, entries = tuple(range(seed, seed + seeds)), []
    for chosen in sets:
        parts = labelled_features(read, shared, chosen, runtime)
        for done, (name, source) in enumerate(product(methods, parts), 1):
            runs = [
                _row(name, source, parts, shared, labels, each, runtime)
                for each in used[: None if is_random[name] else 1]
            ]
            for cells in zip(*runs, strict=True):
                target, score = cells[0]
                score = replace(score, probabilities=np.concatenate([each.probabilities for _, each in cells]))
                entries.append(Entry(source.corpus.name, target, name, chosen.name, score))
            runtime.progress(f"Comparing on {chosen.name}", done, len(methods) * len(parts))
    return Comparison(tuple(each.name for each in read), shared, used, tuple(entries))


def _row(
    name: str,
    source: Features,
    parts: Sequence[Features],
    classes: tuple[str, ...],
    labels: int,
    seed: int,
    runtime: Runtime,
) -> list[tuple[str, Score]]:
    """One source's scores on every corpus, with one seed."""
    quiet, cells = replace(runtime, progress=no_progress), []
    base = base_model(name, [source], seed, quiet) if len(parts) > 1 else None
    for target in parts:
        if base is None or target is source:
            found = _within(name, source, classes, seed, quiet)
        elif not (found := transfer_scores(base, target, classes, labels, seed)):
            raise CorpusError(
                f"Every clip of {target.corpus.name} is in {source.corpus.name} too. Give different corpora."
            )
        cells += [(target.corpus.name, score) for score in found]
    return cells


def _within(name: str, part: Features, classes: tuple[str, ...], seed: int, runtime: Runtime) -> list[Score]:
    method = method_named(name, views=part.views, device=runtime.device, seed=seed)
    data, folds = source_rows(method, [part], classes, runtime), make_folds(part.corpus.name, part.clips)
    units, rows = resampling_units(part.clips)[0], headline_rows(part.clips, data.labelled)
    return [
        Score(name, "0 labels" if setting == "enrolled" else setting, classes, data.labels, found[None], units).on(rows)
        for setting, found in protocols.cross_validate(method, data, folds, no_progress).items()
    ]
