import math
import re
from xml.etree import ElementTree

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from emotune.records.document import Heatmap, Lanes, Plot, Series, Span
from emotune.report.charts import draw, write_chart
from emotune.report.charts.canvas import COLOURS, round_ticks, shortened, text_width

SVG = "{http://www.w3.org/2000/svg}"
ANY_TEXT = st.text(st.characters(exclude_categories=()), max_size=12)
ANY_VALUE = st.floats(-1e9, 1e9) | st.sampled_from([math.nan, math.inf, 0.0])


def texts(canvas):
    return {each.text: (float(each.get("x")), float(each.get("y"))) for each in canvas.root.iter("text")}


def paths(canvas, **attributes):
    return [each.get("d") for each in canvas.root.iter("path") if attributes.items() <= each.attrib.items()]


def numbers(path):
    return [float(number) for number in re.findall(r"-?[\d.]+", path)]


def test_a_line_passes_through_the_ticks_of_its_values():
    canvas = draw(Plot("", "lines", "labels", "UAR", [Series("a", [7, 3, 5], [80, 20, 60])], y_range=(0, 100)))
    at = texts(canvas)
    (line,) = paths(canvas, stroke=COLOURS[0])
    expected = [value for x, y in [("3", "20"), ("5", "60"), ("7", "80")] for value in (at[x][0], at[y][1] - 4.55)]
    assert numbers(line) == pytest.approx(expected, abs=0.1)


def test_a_bar_ends_at_its_value_and_its_whisker_at_the_interval():
    canvas = draw(Plot("", "bars", "", "", [Series("a", [1], [60], [50], [80])], ["empty", "svm"], (0, 100)))
    at = texts(canvas)
    left, top, right = numbers(paths(canvas, fill=COLOURS[0])[0])[:3]
    assert (left, right) == pytest.approx((at["0"][0], at["60"][0]), abs=0.1)
    assert top < at["svm"][1] < top + 15
    (whisker,) = paths(canvas, **{"stroke-width": "1.2"})
    assert numbers(" ".join(re.findall(r"[MH][\d.]+", whisker))) == pytest.approx([at["50"][0], at["80"][0]], abs=0.1)


def test_a_heatmaps_figures_stand_in_their_row_and_column():
    at = texts(draw(Heatmap("", "true", "said", ["a", "b"], ["c", "d"], [[90, 10], [math.nan, 35.5]])))
    assert at["10.0"] == (at["d"][0], at["a"][1])
    assert at["35.5"] == (at["d"][0], at["b"][1])
    assert "nan" not in at


def test_a_span_lies_at_its_time_in_the_row_of_its_class():
    canvas = draw(Lanes("", [Span("x", 10, 20, "anger", 1.0), Span("x", 30, 65, "sadness", 0.0)]))
    at = texts(canvas)
    left, bottom, height, width = numbers(paths(canvas, fill=COLOURS[4])[0])[:4]
    assert (left, left + width) == pytest.approx((at["0:10"][0], at["0:20"][0]), abs=1)
    assert bottom + height < at["anger"][1] < bottom
    assert -numbers(paths(canvas, fill=COLOURS[0])[0])[2] < -height / 3


def test_a_brief_span_in_hours_of_audio_is_still_drawn():
    canvas = draw(Lanes("", [Span("x", 0, 9000, "neutral", 1), Span("x", 9000, 9000.2, "anger", 1)]))
    assert numbers(paths(canvas, fill=COLOURS[4])[0])[3] == 1


def test_no_two_entries_of_a_crowded_legend_share_a_colour():
    names = ["neutral", "anger", "sadness", *(f"own {index}" for index in range(27))]
    canvas = draw(Lanes("", [Span(f"s{n % 7}", n, n + 1, names[n % 30], 1) for n in range(210)]))
    keys = [each.get("fill") for each in canvas.root.iter("path") if "m-5 -5" in each.get("d")]
    assert len(keys) == len(set(keys)) == len(COLOURS)
    assert "other classes" in texts(canvas)


def test_large_charts_stay_small_and_keep_their_extremes(tmp_path):
    random = np.random.default_rng(0)
    x, y = np.arange(100_000), random.normal(size=100_000)
    y[54_321] = 40
    spans = [Span(f"s{n % 2}", n, n + 0.8, f"c{random.integers(7)}", random.random()) for n in range(20_000)]
    plots = [Plot("", kind, "", "", [Series("a", x, y)]) for kind in ("lines", "points")]
    for chart in (*plots, Lanes("", spans)):
        write_chart(chart, tmp_path / "chart.svg")
        assert (tmp_path / "chart.svg").stat().st_size < 200_000
    for canvas in map(draw, plots):
        drawn = "".join(paths(canvas, stroke=COLOURS[0]) + paths(canvas, fill=COLOURS[0]))
        highest = min(float(y) for y in re.findall(r"[ML][\d.]+ ([\d.]+)", drawn))
        assert highest == pytest.approx(texts(canvas)["40"][1] - 4.55, abs=0.1)


@given(st.lists(st.tuples(ANY_TEXT, ANY_VALUE, ANY_VALUE), max_size=5), ANY_TEXT)
def test_any_text_and_any_values_give_well_formed_svg(tmp_path_factory, entries, title):
    names, x, y = ([entry[index] for entry in entries] for index in range(3))
    charts = [
        *(
            Plot(title, kind, title, title, [Series(name, x, y, x, y) for name in names])
            for kind in ("lines", "points")
        ),
        Plot(title, "bars", title, title, [Series(title, range(len(y)), y, x, y)], names),
        Heatmap(title, title, title, names, names, [y] * len(y)),
        Lanes(title, [Span(name, index, index + 1, title, 0.5) for index, name in enumerate(names)]),
    ]
    path = tmp_path_factory.getbasetemp() / "any.svg"
    for chart in charts:
        write_chart(chart, path)
        root = ElementTree.parse(path).getroot()
        assert {each.tag.removeprefix(SVG) for each in root.iter()} <= {
            "svg",
            "title",
            "style",
            "rect",
            "g",
            "text",
            "path",
        }
        assert not re.search("nan|inf", " ".join(each.get(key, "") for each in root.iter() for key in "dxy"))


@given(st.floats(-1e6, 1e6), st.floats(1e-3, 1e6), st.integers(2, 12))
def test_ticks_cover_the_range_in_few_even_steps(low, length, most):
    ticks = round_ticks(low, low + length, most)
    assert ticks[0] <= low + length * 1e-6 and ticks[-1] >= low + length * (1 - 1e-6)
    assert 2 <= len(ticks) <= most + 3
    assert np.diff(ticks) == pytest.approx(ticks[1] - ticks[0], rel=1e-4)


def test_a_long_name_keeps_both_ends():
    short = shortened("frustration of the customer, level 12", 120)
    assert short.startswith("frus") and short.endswith("12") and text_width(short) <= 120


def test_lines_over_categories_are_evenly_spaced_under_their_names():
    canvas = draw(Plot("", "lines", "", "", [Series("a", [0, 1, 2], [0.1, 0.2, 0.3])], ["5", "40", "320"]))
    across = [texts(canvas)[name][0] for name in ("5", "40", "320")]
    assert numbers(paths(canvas, stroke=COLOURS[0])[0])[::2] == pytest.approx(across, abs=0.1)


def test_landmarks_are_named_without_covering_each_other():
    marks = [Series(name, [1], [1], dashed=True) for name in ("anger", "fear", "calm")]
    at = texts(draw(Plot("", "points", "", "", [Series("clips", [0, 2], [0, 2]), *marks])))
    assert at["anger"][0] == at["fear"][0] and at["fear"][1] - at["anger"][1] > 18
    assert "calm" not in at
