"""The check of a corpus, for people."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence

from emotune.checks.census import Confounding
from emotune.checks.findings import CorpusCheck, Duplicates
from emotune.records.document import Block, Document, Heading, Paragraph, Table
from emotune.report.wording import clip_name, counted, duration

_MOST_ROWS = 30
_MOST_COLUMNS = 12
_MOST_COPIES = 3


def check_document(result: CorpusCheck) -> Document:
    blocks = [*_contents(result), Heading("Findings"), *_findings(result), *map(Paragraph, result.notes)]
    return Document(f"Check of {result.corpus.name}", [*blocks, Paragraph(_verdict(result))])


def _table[T](title: str, header: Sequence[str], items: Sequence[T], row: Callable[[T], list[str]]) -> Iterator[Table]:
    if len(items) > _MOST_ROWS:
        title += f" (the first {_MOST_ROWS} of {len(items):,}; --json has them all)"
    if items:
        yield Table(title, header, [row(item) for item in items[:_MOST_ROWS]])


def _contents(result: CorpusCheck) -> Iterator[Block]:
    corpus = result.corpus
    size = counted(len(corpus.columns), "feature") if corpus.columns else f"{duration(result.seconds)} of audio"
    usual = {len(corpus): "All have a label.", 0: "None has a label."}
    yield Paragraph(
        f"Read {counted(len(corpus), 'clip')} ({corpus.layout}), with {size} and "
        f"{counted(len(result.speakers), 'known speaker')}. "
        + usual.get(result.labelled, f"Of the clips, {result.labelled:,} have a label.")
        + (f" Terms: {corpus.terms}." if corpus.terms else "")
    )
    rows = [
        [name or "(unlabelled)", f"{each.clips:,}", f"{each.speakers:,}", f"{each.seconds / 60:,.1f}"]
        for name, each in result.classes.items()
    ]
    header = ["class", "clips", "speakers", *([] if corpus.columns else ["minutes"])]
    yield from _table("Classes", header, rows, lambda row: row[: len(header)])
    classes = [name for name in result.classes if name is not None]
    if 0 < len(classes) <= _MOST_COLUMNS:
        yield from _table(
            "Labelled clips by speaker",
            ["speaker", *classes],
            list(result.speakers.items()),
            lambda entry: [entry[0], *(f"{entry[1][name]:,}" for name in classes)],
        )


def _findings(result: CorpusCheck) -> Iterator[Block]:
    yield from _table(
        "Files with problems",
        ["clip", "status", "cause"],
        result.problems,
        lambda each: [clip_name(each.clip), each.status, each.cause],
    )
    yield from _table(
        "Duplicates, which are never both trained on and scored",
        ["clip", "same recording as", "they disagree in"],
        sorted(result.duplicates, key=lambda each: not each.conflicts),
        _copies,
    )
    yield from _table(
        "Spellings that nearly match. Correct them, or rename a label with --map OLD=NEW",
        ["kind", "found", "clips", "probably", "clips"],
        result.spellings,
        lambda each: [each.kind, each.found, f"{each.clips:,}", each.likely, f"{each.likely_clips:,}"],
    )
    if result.confounding:
        yield from _confounding(result.confounding)
    yield from _table(
        "Labels that may be wrong, surest first. Listen before you change one",
        ["clip", "label", "sounds like", "confidence"],
        result.suspects,
        lambda each: [clip_name(each.clip), each.clip.label or "", each.likely, f"{each.confidence:.0%}"],
    )


def _copies(group: Duplicates) -> list[str]:
    first, *others = map(clip_name, group.clips[: _MOST_COPIES + 1])
    rest = len(group.clips) - 1 - len(others)
    return [first, ", ".join(others) + (f" and {rest:,} more" if rest else ""), ", ".join(group.conflicts)]


def _confounding(found: Confounding) -> Iterator[Block]:
    if found.strong:
        yield Paragraph(
            f"Speakers are confounded with labels, at {found.strength:.2f} on a scale from 0 to 1. Of "
            f"{found.speakers:,} speakers with several clips, {found.single_class:,} have one class only. A model can "
            "learn the voices in place of the emotions, so trust only scores that keep speakers apart, and if you can, "
            "add other classes from the same speakers."
        )
    yield from _table(
        "Classes that come almost wholly from one speaker", ["class", "speaker"], sorted(found.owners.items()), list
    )


def _verdict(result: CorpusCheck) -> str:
    statuses = Counter(problem.status for problem in result.problems)
    counts = [
        (statuses["missing"], "missing clip", ""),
        (statuses["broken"], "broken clip", ""),
        (statuses["damaged"], "damaged file", ""),
        (statuses["no_speech"], "clip", " without speech"),
        (sum(len(each.clips) - 1 for each in result.duplicates), "duplicate", ""),
        (len(result.spellings), "doubtful spelling", ""),
    ]
    found = ", ".join(counted(count, noun) + ending for count, noun, ending in counts if count)
    files = f"Found {found}." if found else "Found no bad files, duplicates or doubtful spellings."
    if not result.judged:
        return f"{files} Wrong labels were not searched for."
    return f"{files} Of the {result.judged:,} labels that were checked, {len(result.suspects):,} may be wrong."
