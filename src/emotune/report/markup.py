"""Elements whose text stays text, whatever users have called their files and classes."""

import re
from xml.etree.ElementTree import Element, SubElement

# What XML forbids, terminal escapes, and marks that reverse the direction of the text around them.
_UNPRINTABLE = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]")


def printable(text: str) -> str:
    return _UNPRINTABLE.sub(lambda found: found[0].encode("unicode_escape").decode(), text)


def add(parent: Element, tag: str, text: str | None = None, **attributes: str | float | None) -> Element:
    """Append a child. `stroke_width` is written `stroke-width`, `class_` is `class`, and None is left out."""
    written = {
        name.rstrip("_").replace("_", "-"): printable(value) if isinstance(value, str) else f"{round(value, 2):g}"
        for name, value in attributes.items()
        if value is not None
    }
    child = SubElement(parent, tag, written)
    child.text = text and printable(text)
    return child
