"""Small corpora on disk. Readers never open audio, so the recordings are empty files."""

import os
import zipfile
from datetime import timedelta
from xml.sax.saxutils import escape

_MAIN = "http://schemas.openxmlformats.org/spreadsheetml/2006/main"
_RELATIONS = "http://schemas.openxmlformats.org/officeDocument/2006/relationships"
_PACKAGE = "http://schemas.openxmlformats.org/package/2006"


def touch(folder, *names):
    for name in names:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).touch()


def save(path, content, encoding="utf-8"):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content if isinstance(content, bytes) else content.encode(encoding))
    return path


def seen(corpus, folder, *fields):
    """Each clip's path from a folder, followed by the named fields."""
    return [
        (os.path.relpath(clip.path, folder).replace(os.sep, "/"), *(getattr(clip, field) for field in fields))
        for clip in corpus.clips
    ]


def save_workbook(path, sheets, merged=(), stray=None, time_format=21):
    """`sheets` maps names to rows. `merged` lists ranges, and `stray` names one more cell to fill.

    `time_format` shows the timedeltas: the number of a built-in format, or a format's code.
    """

    def cell(place, value):
        if value in ("#VALUE!", "#N/A"):
            return f'<c r="{place}" t="e"><v>{value}</v></c>'
        if isinstance(value, str):
            return f'<c r="{place}" t="inlineStr"><is><t>{escape(value)}</t></is></c>'
        if isinstance(value, timedelta):
            return f'<c r="{place}" s="1"><v>{value / timedelta(days=1)}</v></c>'
        return "" if value is None else f'<c r="{place}"><v>{value}</v></c>'

    with zipfile.ZipFile(path, "w") as book:
        entries = links = ""
        for number, (name, rows) in enumerate(sheets.items(), 1):
            entries += f'<sheet name="{name}" sheetId="{number}" r:id="rId{number}"/>'
            links += (
                f'<Relationship Id="rId{number}" Type="{_RELATIONS}/worksheet" Target="worksheets/sheet{number}.xml"/>'
            )
            data = "".join(
                f'<row r="{r}">' + "".join(cell(f"{chr(65 + c)}{r}", value) for c, value in enumerate(row)) + "</row>"
                for r, row in enumerate(rows, 1)
            )
            data += f"<row>{cell(stray, 1)}</row>" if stray else ""
            merges = "".join(f'<mergeCell ref="{cells}"/>' for cells in merged)
            merges = merges and f"<mergeCells>{merges}</mergeCells>"
            sheet = f'<worksheet xmlns="{_MAIN}"><sheetData>{data}</sheetData>{merges}</worksheet>'
            book.writestr(f"xl/worksheets/sheet{number}.xml", sheet)
        workbook = f'<workbook xmlns="{_MAIN}" xmlns:r="{_RELATIONS}"><sheets>{entries}</sheets></workbook>'
        book.writestr("xl/workbook.xml", workbook)
        own = isinstance(time_format, str)
        styles = f'<numFmts><numFmt numFmtId="164" formatCode="{time_format}"/></numFmts>' if own else ""
        styles += f'<cellXfs><xf numFmtId="0"/><xf numFmtId="{164 if own else time_format}"/></cellXfs>'
        book.writestr("xl/styles.xml", f'<styleSheet xmlns="{_MAIN}">{styles}</styleSheet>')
        start = f'<Relationship Id="rId1" Type="{_RELATIONS}/officeDocument" Target="xl/workbook.xml"/>'
        for name, content in (("xl/_rels/workbook.xml.rels", links), ("_rels/.rels", start)):
            book.writestr(name, f'<Relationships xmlns="{_PACKAGE}/relationships">{content}</Relationships>')
        book.writestr("[Content_Types].xml", f'<Types xmlns="{_PACKAGE}/content-types"/>')
    return path
