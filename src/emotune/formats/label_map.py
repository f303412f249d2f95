"""From the labels of a corpus to class names."""

import re
import unicodedata
from collections.abc import Callable, Mapping
from functools import cache

from emotune.records.labels import EMOTIONS, canonical_label

Labeller = Callable[[str | None], str | None]
_NO_LABEL = re.compile(
    r"(un|not?|non)[ _-]?(label+(ed|s)?|annotated|rated|sorted|known|defined|assigned|classified|clear|sure)|"
    r"to[ _-]?(do|label)|unk|none|null|nil|na[nt]?|n[/.]a|tbd|skip(ped)?|ignored?|excluded?|missing|pending|xxx+|"
)
_PADDING = " .?!#_-*/()[]<>\0\u200b\ufeff\u2010\u2013\u2014\u2212"
_NOT_A_CLASS = {
    "a structure, such as JSON": re.compile(r"""\{.*|\[\s*["'\[{\d].*""", re.DOTALL),
    "a decimal number": re.compile(r"[+-]?\d*[.,]\d+(e[+-]?\d+)?"),
    "free text or several labels": re.compile(r".{61,}|(\S+ ){5}.*|.* .*[.?!]|.*[,;|\u3002\uff0c].*", re.DOTALL),
}


def means_no_label(text: str) -> bool:
    """Whether the text is what people and programs write where there is no label."""
    return bool(_NO_LABEL.fullmatch(text.lower().strip(_PADDING)))


def why_not_a_class(label: str) -> str | None:
    """What a label is instead, if it cannot be the name of a class."""
    return next((kind for kind, pattern in _NOT_A_CLASS.items() if pattern.fullmatch(label)), None)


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
        return None if name is None or means_no_label(name) else name

    return label
