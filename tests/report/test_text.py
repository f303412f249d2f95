import math

from emotune.records.document import Document, Heading, Heatmap, Paragraph, Plot, Series, Sound, Table
from emotune.report.text import as_text


def lines(*blocks):
    return as_text(Document("Title", blocks)).split("\n")[3:-1]


def test_text_goes_left_and_figures_right_by_the_width_on_screen():
    table = Table("Scores", ["class", "UAR", "note"], [["愤怒", "7.5", "low"], ["neutral", "100.0", "12"]])
    assert lines(table) == ["Scores", "  class      UAR  note", "  愤怒       7.5  low", "  neutral  100.0  12"]


def test_repeated_headers_stay_and_sounds_go():
    table = Table("", ["a", "a", "audio"], [["x", "y", Sound(b"RIFF")]])
    assert lines(table) == ["  a  a", "  x  y"]


def test_a_heatmap_is_a_table_with_gaps():
    heatmap = Heatmap("UAR", "source", "target", ["a", "b"], ["a", "b"], [[math.nan, 61.25], [8, math.nan]])
    assert lines(heatmap) == ["UAR (rows: source; columns: target)", "       a     b", "  a       61.2", "  b  8.0"]


def test_many_long_columns_go_by_number():
    names = [f"a rather long name {index}" for index in range(12)]
    shown = lines(Heatmap("", "true", "predicted", names, names, [[50] * 12] * 12))
    assert shown[1].split() == [str(number) for number in range(1, 13)]
    assert shown[-1].startswith("  a rather long name 11 (12)")
    assert max(map(len, shown)) <= 100


def test_a_plot_leaves_no_empty_section():
    plot = Plot("Curve", "lines", "x", "y", [Series("a", [0], [1])])
    assert lines(Heading("One"), plot, Heading("Two"), Paragraph("Text."), Heading("Three"), plot) == [
        *("Two", "---", "", "Text.")
    ]


def test_users_text_cannot_drive_the_terminal():
    name = "a\x1b[2J\n\u202e\udcff"
    text = as_text(Document(name, [Heading(name), Paragraph(name), Table(name, [name], [[name]])]))
    assert text.count(r"a\x1b[2J\n\u202e\udcff") == 6
    assert text.isascii()
