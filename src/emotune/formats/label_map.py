"""From the labels of a corpus to class names."""

from collections.abc import Callable, Mapping
from functools import cache

from emotune.formats.cells import MISSING
from emotune.records.labels import canonical_label

Labeller = Callable[[str | None], str | None]


def labeller(label_map: Mapping[str, str]) -> Labeller:
    """Apply the user's map, then the usual spellings. A key matches exactly, or else in any case or usual spelling."""
    loose = {canonical_label(str(key)): value for key, value in label_map.items()}

    @cache
    def label(text: str | None) -> str | None:
        if text is None:
            return None
        name = canonical_label(text)
        if text in label_map or name in loose:
            return canonical_label(label_map.get(text, loose.get(name)) or "")
        return None if text in MISSING else name

    return label
