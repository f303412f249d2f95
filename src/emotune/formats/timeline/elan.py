"""ELAN's annotation format, EAF."""

import os
import re
from collections.abc import Sequence
from datetime import UTC, datetime
from itertools import count
from pathlib import Path, PurePath
from typing import TextIO
from urllib.parse import quote, unquote
from xml.etree.ElementTree import Element, ParseError, SubElement, fromstring, indent, tostring

from emotune.formats.timeline.turns import Interval, Tier, tiers_of
from emotune.records.clips import Prediction
from emotune.records.errors import CorpusError


def parse(text: str, path: str, recording: str, wanted: Sequence[str] = ()) -> list[Tier]:
    """The tiers that depend on no other, and the `wanted` ones. An empty annotation is a turn too."""
    # Without a document type there are no entities, which could name other files or expand without end.
    if "<!DOCTYPE" in text:
        raise CorpusError(f"{path} has a DOCTYPE, which ELAN does not write. Save it again from ELAN.")
    try:
        root = fromstring(text.lstrip())
        origin = _origin(root, recording)
        times = {
            slot.attrib["TIME_SLOT_ID"]: (int(slot.attrib["TIME_VALUE"]) + origin) / 1000
            for slot in root.iterfind("TIME_ORDER/TIME_SLOT[@TIME_VALUE]")
        }
        tiers = [
            _tier(tier, times)
            for tier in root.iterfind("TIER")
            if tier.get("TIER_ID") in wanted or "PARENT_REF" not in tier.attrib
        ]
    except ParseError, KeyError, ValueError, OverflowError:
        raise CorpusError(
            f"{path}: the EAF file is cut short or damaged, or a turn has no times of its own. Save it again from "
            "ELAN, and use tiers that are aligned with the recording."
        ) from None
    return tiers


def _tier(tier: Element, times: dict[str, float]) -> Tier:
    intervals = [
        Interval(
            times[each.attrib["TIME_SLOT_REF1"]],
            times[each.attrib["TIME_SLOT_REF2"]],
            " ".join(each.findtext("ANNOTATION_VALUE", "").split()),
        )
        for each in tier.iterfind("ANNOTATION/*")
    ]
    return Tier(tier.attrib["TIER_ID"], intervals, tier.get("PARTICIPANT", "").strip())


def _origin(root: Element, recording: str) -> int:
    """The millisecond of the recording at which the annotations' clock starts."""
    media = root.findall("HEADER/MEDIA_DESCRIPTOR")
    named = [each for each in media if PurePath(unquote(each.get("MEDIA_URL", ""))).name == PurePath(recording).name]
    return int((named or media)[0].get("TIME_ORIGIN", 0)) if media else 0


def write(segments: Sequence[Prediction], seconds: float, stream: TextIO) -> None:
    """EAF 3.0, whose times are whole milliseconds."""
    root = Element(
        "ANNOTATION_DOCUMENT",
        {
            "AUTHOR": "",
            "DATE": datetime.now(UTC).isoformat(timespec="seconds"),
            "FORMAT": "3.0",
            "VERSION": "3.0",
            "xmlns:xsi": "http://www.w3.org/2001/XMLSchema-instance",
            "xsi:noNamespaceSchemaLocation": "http://www.mpi.nl/tools/elan/EAFv3.0.xsd",
        },
    )
    header = SubElement(root, "HEADER", MEDIA_FILE="", TIME_UNITS="milliseconds")
    for path in [Path(each.path) for each in segments[:1]]:
        # ELAN looks for the recording at the first address, and then beside the EAF file.
        media = {"MEDIA_URL": path.resolve().as_uri(), "RELATIVE_MEDIA_URL": f"./{quote(os.fsencode(path.name))}"}
        SubElement(
            header, "MEDIA_DESCRIPTOR", media, MIME_TYPE="audio/x-wav" if path.suffix.lower() == ".wav" else "unknown"
        )
    slots, numbers = SubElement(root, "TIME_ORDER"), count(1)
    for name, intervals, speaker in tiers_of(segments):
        tier = SubElement(root, "TIER", LINGUISTIC_TYPE_REF="label", PARTICIPANT=_xml(speaker), TIER_ID=_xml(name))
        for (start, end, text), number in zip(intervals, numbers, strict=False):
            ends = {"TIME_SLOT_REF1": f"ts{2 * number - 1}", "TIME_SLOT_REF2": f"ts{2 * number}"}
            for slot, time in zip(ends.values(), (start, end), strict=True):
                SubElement(slots, "TIME_SLOT", TIME_SLOT_ID=slot, TIME_VALUE=str(round(time * 1000)))
            aligned = SubElement(
                SubElement(tier, "ANNOTATION"), "ALIGNABLE_ANNOTATION", ends, ANNOTATION_ID=f"a{number}"
            )
            SubElement(aligned, "ANNOTATION_VALUE").text = _xml(text)
    slots[:] = sorted(slots, key=lambda slot: int(slot.attrib["TIME_VALUE"]))
    SubElement(root, "LINGUISTIC_TYPE", GRAPHIC_REFERENCES="false", LINGUISTIC_TYPE_ID="label", TIME_ALIGNABLE="true")
    indent(root)
    stream.write(f'<?xml version="1.0" encoding="UTF-8"?>\n{tostring(root, "unicode")}\n')


def _xml(text: str) -> str:
    """Without the characters that XML forbids."""
    return re.sub("[\x00-\x1f\ud800-\udfff\ufffe\uffff]", "?", text)
