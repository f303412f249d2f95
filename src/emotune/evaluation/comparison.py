"""The matrix of training on each corpus and scoring on each, for any methods, feature sets and seeds."""

import logging
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from importlib.metadata import version
from itertools import product
from typing import NamedTuple

import numpy as np

from emotune.dataset import Features
from emotune.evaluation.run import cross_validation, feature_sets
from emotune.evaluation.scoresheet import Scoresheet
from emotune.evaluation.transfer import Transfer
from emotune.inputs import Inputs, corpus
from emotune.methods.catalog import DEFAULT_METHOD, method_named
from emotune.records.choices import Choices, parse_choices
from emotune.records.clips import READING, ReadOptions, Row
from emotune.records.errors import CorpusError, OptionError
from emotune.records.labels import Classes, parse_classes
from emotune.records.runtime import RUNTIME, Runtime, no_progress
from emotune.scoring.folds import shared_classes
from emotune.scoring.metrics import Score
from emotune.scoring.protocols import is_random
from emotune.training import base_model, labelled_features

_log = logging.getLogger(__name__)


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
        return [
            {
                "source": source,
                "target": target,
                "method": str(method),
                "features": str(features),
                "setting": score.setting,
                "uar": round(score.uar, 2),
                "uar_low": round(score.interval[0], 2),
                "uar_high": round(score.interval[1], 2),
                "classes": " ".join(self.classes),
                "seeds": " ".join(map(str, self.seeds)),
                "version": self.version,
                "command": self.command,
            }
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
    read = [corpus(each, reading=reading) for each in corpora or [[]]]
    shared = shared_classes(read, parse_classes(classes))
    uses = Counter(each.name for each in read)
    read = [replace(each, name=f"{each.name} {n}") if uses[each.name] > 1 else each for n, each in enumerate(read, 1)]
    used, methods = range(seed, seed + seeds), parse_choices(method) or [DEFAULT_METHOD]
    # A method that draws no random numbers is fitted once, for all the seeds of the labels.
    fits = {name: [[each] for each in used] if is_random(method_named(name)) else [list(used)] for name in methods}
    quiet, entries = replace(runtime, progress=no_progress), []
    for chosen in feature_sets(parse_choices(features), read[0], runtime):
        parts = labelled_features(read, shared, chosen, runtime)
        for done, (name, source) in enumerate(product(methods, parts), 1):
            cells: dict[tuple[str, str], list[Score]] = defaultdict(list)
            for own_seeds in fits[name]:
                for target, score in _row(name, source, parts, shared, labels, own_seeds, quiet):
                    cells[target, score.setting].append(score)
            for (target, _), scores in cells.items():
                score = replace(scores[0], probabilities=np.concatenate([each.probabilities for each in scores]))
                entries.append(Entry(source.corpus.name, target, name, chosen.name, score))
            runtime.progress(f"Comparing on {chosen.name}", done, len(methods) * len(parts))
    return Comparison(tuple(each.name for each in read), shared, tuple(used), tuple(entries))


def _row(
    name: str,
    source: Features,
    parts: Sequence[Features],
    classes: tuple[str, ...],
    labels: int,
    seeds: Sequence[int],
    runtime: Runtime,
) -> Iterator[tuple[str, Score]]:
    """One source's scores on every corpus. The method is fitted with the first seed, and labels are drawn with each."""
    base = base_model(name, [source], seeds[0], runtime) if len(parts) > 1 else None
    for target in parts:
        if base is None or target is source:
            for score in cross_validation(Scoresheet(source, classes), [name], seeds[0], runtime).scores:
                yield target.corpus.name, replace(score, setting=score.setting.replace("enrolled", "0 labels"))
            continue
        if (transfer := Transfer.to_new_clips(base, target, classes)) is None:
            raise CorpusError(
                f"Every clip of {target.corpus.name} is in {source.corpus.name} too. Give different corpora."
            )
        settings = {"alone": transfer.alone, "0 labels": transfer.without_labels}
        if labels:
            if note := transfer.shortfall(labels):
                _log.warning(note)
            draws = [transfer.with_labels("random", labels, seed, validate=False) for seed in seeds]
            settings[f"{labels} labels"] = np.vstack(draws)
        for setting, probabilities in settings.items():
            yield target.corpus.name, transfer.sheet.headline_score(name, setting, probabilities)
