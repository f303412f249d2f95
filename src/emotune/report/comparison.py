"""A comparison across corpora, as matrices for people and as LaTeX for a paper."""

import math

from emotune.evaluation.comparison import Comparison
from emotune.records.document import Block, Document, Heatmap, Paragraph, Table
from emotune.report.scores import interval
from emotune.report.wording import percentage, printable, system_name

_LATEX = str.maketrans(
    {mark: f"\\{mark}" for mark in "&%$#_{}"}
    | {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}", "[": "{[}", "]": "{]}"}
)


def comparison_document(result: Comparison) -> Document:
    blocks: list[Block] = [
        Paragraph(
            f"Scores are the unweighted average recall (UAR) in %, over {', '.join(result.classes)}. The diagonal is "
            'cross-validation within a corpus. In the setting "alone", the model is scored as it was trained. In '
            '"0 labels", it is first adapted to the scored corpus without its labels. Any other setting adds that '
            "many random labels, from clips that are not being scored."
        )
    ]
    for (method, features, setting), cells in result.matrices().items():
        values = [[cells[a, b].uar if (a, b) in cells else math.nan for b in result.corpora] for a in result.corpora]
        title = f"{method} on {system_name(features)}, {setting}"
        blocks.append(Heatmap(title, "trained on", "scored on", result.corpora, result.corpora, values))
    rows = [
        [source, target, method, system_name(features), score.setting, percentage(score.uar), interval(score)]
        for source, target, method, features, score in result.entries
    ]
    header = ["source", "target", "method", "features", "setting", "UAR", "95 % interval"]
    return Document(
        "Comparison across corpora", [*blocks, Table("All scores", header, rows), Paragraph(_origin(result))]
    )


def as_latex(result: Comparison) -> str:
    """A table for each matrix, which needs no package."""
    lines = [f"% {printable(_origin(result))}"]
    for (method, features, setting), cells in result.matrices().items():
        caption = f"UAR (%) with 95 % intervals of {method} on {system_name(features)}, {setting}."
        lines += [r"\begin{table}", r"\centering", rf"\caption{{{_escaped(caption)}}}"]
        lines += [rf"\begin{{tabular}}{{l{'r' * len(result.corpora)}}}", r"\hline"]
        lines += [_line(r"trained on $\backslash$ scored on", *map(_escaped, result.corpora)), r"\hline"]
        for source in result.corpora:
            scores = (cells.get((source, target)) for target in result.corpora)
            shown = ("{:.1f} ({:.1f}--{:.1f})".format(each.uar, *each.interval) if each else "" for each in scores)
            lines.append(_line(_escaped(source), *shown))
        lines += [r"\hline", r"\end{tabular}", r"\end{table}", ""]
    return "\n".join(lines)


def _line(*cells: str) -> str:
    return " & ".join(cells) + r" \\"


def _origin(result: Comparison) -> str:
    seeds = f"seed{'s' if len(result.seeds) > 1 else ''} {', '.join(map(str, result.seeds))}"
    made = f"Made by emotune {result.version} with the {seeds}"
    return f"{made}: {result.command}" if result.command else f"{made}."


def _escaped(text: str) -> str:
    return printable(text).translate(_LATEX)
