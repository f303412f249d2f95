"""The classes on offer while labelling, which the user may add, rename and switch off."""

import json
from collections import Counter
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import NamedTuple

from emotune.adaptation import Labels, classes_for
from emotune.formats.cells import means_no_label, why_not_a_class
from emotune.formats.label_file import MAX_LABEL_LENGTH, is_storable
from emotune.model import Model
from emotune.records.errors import CorpusError, OptionError
from emotune.records.files import atomic_path
from emotune.records.labels import canonical_label, check_labels, label_spellings


class ClassState(NamedTuple):
    """`key` is the class's place among the keys, or None if it has never been on offer."""

    name: str
    key: int | None
    offered: bool
    labels: int


@dataclass
class _Choices:
    """What a label file cannot hold: the classes in the order of their keys, and those switched on or off by hand.

    `named` are the classes that the command named when those choices were made.
    """

    keys: list[str] = field(default_factory=list)
    switched: dict[str, bool] = field(default_factory=dict)
    named: list[str] = field(default_factory=list)

    @classmethod
    def read(cls, path: Path) -> _Choices:
        try:
            stored = json.loads(path.read_bytes())
            switched = {_class_name(name): bool(on) for name, on in stored["switched"].items()}
            return cls([*map(_class_name, stored["keys"])], switched, stored.get("named", []))
        except FileNotFoundError:
            return cls()
        except (OSError, ValueError, LookupError, TypeError, AttributeError) as error:
            raise CorpusError(f"{path} is not a list of classes. Delete it: no label is lost by that.") from error

    def write(self, path: Path) -> None:
        with atomic_path(path) as temporary:
            temporary.write_text(json.dumps(asdict(self), indent=2) + "\n")


class ClassList:
    """Without `named` classes, those that `adapt` would choose are on offer. Choices are kept beside the label file."""

    def __init__(self, label_file: str, base: Model, named: Sequence[str] | None) -> None:
        self._label_file, self._base, self._named = label_file, base, named
        self._path = Path(label_file).with_suffix(".classes.json")
        self._choices = _Choices.read(self._path)
        self._labels: Labels = ()
        self.offered: list[str] = []

    @property
    def keys(self) -> list[str]:
        """Every class that has been on offer, in the order of their keys."""
        return self._choices.keys

    def refresh(self, labels: Labels) -> None:
        """Take in the stored choices and the clips' labels. A class gets the next key when it is first offered."""
        stored, named = _Choices.read(self._path), list(self._named or ())
        keys, switched = stored.keys or self.keys, stored.switched
        if named != stored.named:  # Naming a class anew is the later choice.
            switched = {name: on for name, on in switched.items() if on or name not in named}
        usual = named or (*keys, *classes_for(self._base, labels)[0])
        offered = [name for name in dict.fromkeys([*usual, *switched]) if switched.get(name, True)]
        new = [name for name in offered if name not in keys]
        if new and not named:
            check_labels(self._label_file, labels, [*self._base.classes, *keys])
        self._choices, self._labels, self.offered = _Choices([*keys, *new], switched, named), labels, offered

    def states(self) -> list[ClassState]:
        counts, keys = Counter(self._labels), {name: key for key, name in enumerate(self.keys)}
        names = dict.fromkeys([*keys, *sorted(filter(None, counts))])
        return [ClassState(name, keys.get(name), name in self.offered, counts[name]) for name in names]

    def of_model(self) -> tuple[tuple[str, ...], bool]:
        """As `classes_for` gives them or, once the user has chosen, those on offer that the base or a label has."""
        usual = classes_for(self._base, self._labels)
        if self._named is None and set(usual[0]) <= set(self.offered):
            return usual
        known = set(self.offered) & {*self._base.classes, *self._labels}
        return tuple(sorted(known if len(known) >= 2 else self.offered)), True

    def name_for(self, text: str, instead_of: str | None = None) -> str:
        """The class that the user means. A new name must read back from a table, and look like no other on offer."""
        name, others = _class_name(text), [each for each in self.offered if each != instead_of]
        if name in (*self.keys, *self._labels):
            return name
        if kind := "a word for no label" if means_no_label(name) else why_not_a_class(name):
            raise OptionError(f"In a table, {name!r} would be read as {kind}. Choose another name.")
        if alike := label_spellings(Counter([name]), others):
            raise OptionError(f"{name!r} looks like {alike[0].likely!r}. Use that, or choose another name.")
        check_labels("The list of classes", [*others, name], others)
        return name

    def check_spare(self, name: str) -> None:
        """Refuse to give up a class if too few classes or no clips would be left."""
        if len(others := set(self.offered) - {name}) < 2:
            raise OptionError(f"At least two classes are needed. Add another before you give up {name!r}.")
        if others.isdisjoint(self._labels) and None not in self._labels:
            raise OptionError(f"Without {name!r}, no clip would be left. Keep it, or rename it.")

    def switch(self, name: str, on: bool) -> None:
        self._choices.switched[name] = on
        self.save()

    def rename(self, old: str, name: str) -> None:
        """A new name takes over the key."""
        if name not in self.keys and old in self.keys:
            self.keys[self.keys.index(old)] = name
        self._choices.switched |= {old: False, name: True}
        self.save()

    def save(self) -> None:
        self._choices.keys += [name for name, on in self._choices.switched.items() if on and name not in self.keys]
        if self._choices != _Choices.read(self._path):
            self._choices.write(self._path)


def _class_name(text: str) -> str:
    name = canonical_label(text)
    if name is None or not is_storable(name):
        raise OptionError(f"A class name has 1 to {MAX_LABEL_LENGTH} printable characters, unlike {text[:60]!r}.")
    return name
