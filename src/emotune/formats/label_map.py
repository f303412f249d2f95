"""From the labels of a corpus to class names."""

import unicodedata
from collections.abc import Callable, Mapping
from functools import cache

from emotune.formats.cells import MISSING
from emotune.records.labels import EMOTIONS, canonical_label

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
        # An emotion is still that emotion in full-width letters, or with a full stop or padding after it.
        bare = canonical_label(unicodedata.normalize("NFKC", text).strip(".\0\u200b\ufeff "))
        if bare in EMOTIONS and bare != name:
            return label(bare)
        return None if text in MISSING else name

    return label
