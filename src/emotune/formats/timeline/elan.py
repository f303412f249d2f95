"""ELAN's annotation format, EAF."""

from collections.abc import Sequence
from pathlib import PurePath
from urllib.parse import unquote
from xml.etree.ElementTree import Element, ParseError, fromstring

from emotune.formats.timeline.turns import Interval, Tier, Turn, turns_of_tiers
from emotune.records.errors import CorpusError


def parse(text: str, path: str, recording: str, wanted: Sequence[str] = ()) -> list[Turn]:
    """The turns on the tiers that depend on no other, or on the `wanted` ones. An empty annotation is a turn too."""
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
    except (ParseError, KeyError, ValueError, OverflowError):
        raise CorpusError(
            f"{path}: the EAF file is cut short or damaged, or a turn has no times of its own. Save it again from "
            "ELAN, and use tiers that are aligned with the recording."
        ) from None
    return turns_of_tiers(tiers, path, wanted)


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
