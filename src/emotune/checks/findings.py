"""What was read from a corpus, and what is wrong with it."""

from collections import Counter
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

from emotune.checks.census import ClassSummary, Confounding
from emotune.checks.wrong_labels import Suspect
from emotune.records.clips import Clip, Corpus
from emotune.records.labels import Spelling


class Problem(NamedTuple):
    """A "broken" clip cannot be used at all. A "damaged" file is cut short or has gaps, and the rest of it is used."""

    clip: Clip
    status: Literal["missing", "broken", "damaged", "no_speech"]
    cause: str


class Duplicates(NamedTuple):
    """Clips that are the same recording."""

    clips: tuple[Clip, ...]

    @property
    def conflicts(self) -> tuple[str, ...]:
        """Those of label, speaker and fold in which the copies disagree."""
        roles = ("label", "speaker", "fold")
        return tuple(role for role in roles if len({getattr(clip, role) for clip in self.clips} - {None}) > 1)


@dataclass(frozen=True)
class CorpusCheck:
    """`classes` has None for the unlabelled clips, and `speakers` holds each one's labelled clips by class.

    `suspects` are the clips whose label is probably wrong, surest first, among the `judged` that were searched.
    """

    corpus: Corpus
    classes: dict[str | None, ClassSummary] = field(repr=False)
    speakers: dict[str, Counter[str]] = field(repr=False)
    problems: tuple[Problem, ...]
    duplicates: tuple[Duplicates, ...]
    spellings: tuple[Spelling, ...]
    confounding: Confounding | None
    suspects: tuple[Suspect, ...]
    judged: int
    notes: tuple[str, ...]

    @property
    def ok(self) -> bool:
        """Whether every file is there and whole. The other findings call for judgement, and do not count."""
        return all(problem.status == "no_speech" for problem in self.problems)

    @property
    def seconds(self) -> float:
        return sum(each.seconds for each in self.classes.values())

    @property
    def labelled(self) -> int:
        return sum(each.clips for name, each in self.classes.items() if name is not None)

    def as_dict(self) -> dict[str, Any]:
        return {
            "corpus": self.corpus.name,
            "layout": self.corpus.layout,
            "terms": self.corpus.terms,
            "ok": self.ok,
            "clips": len(self.corpus),
            "labelled": self.labelled,
            "hours": None if self.corpus.columns else self.seconds / 3600,
            "classes": {name: each._asdict() for name, each in self.classes.items() if name is not None},
            "speakers": {name: dict(sorted(counts.items())) for name, counts in self.speakers.items()},
            "problems": [_flat(each) for each in self.problems],
            "duplicates": [
                {"clips": [_described(clip) for clip in each.clips], "conflicts": list(each.conflicts)}
                for each in self.duplicates
            ],
            "spellings": [each._asdict() for each in self.spellings],
            "confounding": self.confounding and {"strong": self.confounding.strong, **self.confounding._asdict()},
            "judged": self.judged,
            "suspects": [_flat(each) for each in self.suspects],
            "notes": list(self.notes),
        }


def _described(clip: Clip) -> dict[str, Any]:
    return {name: getattr(clip, name) for name in ("path", "start", "end", "channel", "label", "speaker", "fold")}


def _flat(finding: Problem | Suspect) -> dict[str, Any]:
    values = finding._asdict()
    return _described(values.pop("clip")) | values
