"""What the prediction server gives back as files: results in the formats of the command line, and playable audio."""

import io
import struct
from collections.abc import Iterator

import numpy as np

from emotune.cutting import Source
from emotune.formats.rows import write_rows
from emotune.formats.timeline.writer import ANNOTATION_SUFFIXES, write_timeline
from emotune.model import Model
from emotune.records.clips import SAMPLE_RATE
from emotune.records.errors import OptionError, choose
from emotune.report.html import as_html
from emotune.report.summary import summary_document
from emotune.report.timeline import timeline_document
from emotune.summaries import Summary
from emotune.web.schemas import Export


def exported(export: Export, model: Model) -> bytes:
    if model.card.ratings:
        raise OptionError("The model gives ratings, which are not exported here. Run 'emotune timeline' for a file.")
    classes = export.classes(model)
    first, *others = results = tuple(each.result(classes) for each in export.recordings)
    summary = Summary("the uploaded recordings", classes, model.card.alert, results)
    rank = export.rank and choose("class", export.rank, {name: name for name in classes})
    if export.format == "report":
        if export.summary or others:
            return as_html(summary_document(summary, rank))
        return as_html(timeline_document(first.path, first.segments, first.seconds))
    if others and export.format in ANNOTATION_SUFFIXES:
        raise OptionError(f"The format {export.format} holds one recording, but there are {len(results)}. Send one.")
    stream = io.TextIOWrapper(content := io.BytesIO(), "utf-8", "replace", newline="", write_through=True)
    if export.summary:
        write_rows(summary.rows, stream, export.format)
    else:
        write_timeline((segment for each in results for segment in each.segments), stream, export.format, first.seconds)
    return content.getvalue()


def wav_parts(source: Source) -> Iterator[bytes]:
    """A WAV file of the length that the recording states, some seconds at a time, so that hours cost no memory."""
    left = 2 * round(source.seconds * SAMPLE_RATE)
    pcm_16_mono = 16, 1, 1, SAMPLE_RATE, 2 * SAMPLE_RATE, 2, 16
    head = struct.pack("<4sI8sIHHIIHH4sI", b"RIFF", 36 + left, b"WAVEfmt ", *pcm_16_mono, b"data", left)
    for block in source.blocks(source.clip.channel, source.damage.append):
        part = np.rint(block.clip(-1, 1) * 32767).astype("<i2").tobytes()[:left]
        yield head + part
        head, left = b"", left - len(part)
    yield head
