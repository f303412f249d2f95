"""A reproduction as a document: what the paper printed, what we measure, and the controls, side by side."""

from collections.abc import Iterator, Sequence

from emotune.papers.results import DEFAULT_ROW, PUBLISHED, PUBLISHED_RECALL, Cell, Measurement, Reproduction
from emotune.records.document import Block, Document, Heading, Heatmap, Paragraph, Plot, Series, Table

_TITLES = {
    "dbn": "Zhang et al.: a deep belief network with a multi-layer perceptron",
    "sae": "Liang et al. 2019: transfer with a deep sparse auto-encoder",
}
_NAMES = {
    "dbn": {"dbn": "DBN + MLP", "mlp": "MLP (control)", "rbf": "RBF network", "knn": "KNN", "svm": "linear SVM"},
    "sae": {
        "sae-dnn": "SAE + DNN",
        "dnn": "DNN (control)",
        "sae-svm": "SAE + SVM",
        "svm": "SVM (control)",
        "class-sae": "per-class SAE",
        "coral": "CORAL",
        "dbn": "DBN",
    },
}
_PAPER_WIDTH = 200
_ACCURACY = "accuracy (%)"


def reproduction_document(result: Reproduction) -> Document:
    seeds = "from one seed" if result.seeds == 1 else f"as the mean and standard deviation over {result.seeds} seeds"
    summary = f"{' to '.join(result.corpora)}, on {result.features}. Accuracy in %, {seeds}."
    if result.default:
        summary += f' "{DEFAULT_ROW}" is {result.default}, under the same splits.'
    blocks: list[Block] = [Paragraph(summary)]
    for name in dict.fromkeys(cell.experiment for cell in result.measurements):
        blocks += _SECTIONS[name](_Experiment(result, name))
    return Document(_TITLES[result.paper], blocks)


class _Experiment:
    """The measured and the published cells of one experiment."""

    def __init__(self, result: Reproduction, name: str) -> None:
        self.result, self.name = result, name
        self.found = {cell: found for cell, found in result.measurements.items() if cell.experiment == name}
        self.published = {Cell._make(cell): value for cell, value in PUBLISHED[result.paper].items() if cell[0] == name}
        self.corpora = list(dict.fromkeys(cell.corpus for cell in self.found))
        self.methods = list(dict.fromkeys(cell.method for cell in self.found))
        self.settings = sorted({cell.setting for cell in self.found if cell.setting is not None})
        self.classes = ", ".join(next(iter(self.found.values())).classes)

    def label(self, method: str) -> str:
        return _NAMES[self.result.paper].get(method, method)

    def at(self, method: str, setting: float | None = None, corpus: str | None = None) -> Measurement:
        return self.found[Cell(self.name, corpus or self.corpora[0], method, setting)]

    def stated(self, corpus: str, method: str, setting: float | None) -> str:
        value = self.published.get(Cell(self.name, corpus, method, setting))
        return "" if value is None else f"{value:g}"

    def by_method(self, title: str, entries: Sequence[tuple[str, float | None]]) -> Table:
        """A row for each (method, setting), and a column for each corpus, the paper's and ours."""
        theirs = list(dict.fromkeys(cell.corpus for cell in self.published))
        rows = [
            [
                self.label(method),
                *(self.stated(corpus, method, setting) for corpus in theirs),
                *(_score(self.at(method, setting, corpus)) for corpus in self.corpora),
            ]
            for method, setting in entries
        ]
        return Table(title, ["method", *(f"published, {corpus}" for corpus in theirs), *self.corpora], rows)

    def by_setting(self, title: str, setting: str, methods: Sequence[str]) -> Iterator[Block]:
        """A table with a row for each curve, the paper's and ours, and a plot of the same."""
        rows, curves = [], []
        for method in methods:
            for corpus in dict.fromkeys(cell.corpus for cell in self.published if cell.method == method):
                stated = [self.stated(corpus, method, x) for x in self.settings]
                if points := {x: float(text) for x, text in zip(self.settings, stated, strict=True) if text}:
                    name = f"{self.label(method)}, published, {corpus}"
                    rows.append([name, *stated])
                    curves.append(Series(name, [*points], [*points.values()], dashed=True))
            found = [self.at(method, x) for x in self.settings]
            rows.append([self.label(method), *map(_score, found)])
            curves.append(_series(self.label(method), self.settings, found))
        yield Table(title, [setting, *(f"{x:g}" for x in self.settings)], rows)
        yield Plot(title, "lines", setting, _ACCURACY, curves)

    def confusion(self, title: str, methods: Sequence[str], setting: float | None = None) -> Iterator[Block]:
        """The first method's confusion matrix, and every method's recall beside the paper's."""
        found = [self.at(method, setting) for method in methods]
        classes = found[0].classes
        yield Heatmap(title, "true class", "predicted class", classes, classes, found[0].confusion)
        rows = [
            [self.label(method), *(f"{row[index]:.1f}" for index, row in enumerate(measured.confusion))]
            for method, measured in zip(methods, found, strict=True)
        ]
        if self.published:
            stated = PUBLISHED_RECALL[self.result.paper]
            rows.insert(0, ["published", *(f"{stated[name]:g}" if name in stated else "" for name in classes)])
        yield Table("Recall by class", ["method", *classes], rows)


def _dbn_tables(experiment: _Experiment) -> Iterator[Block]:
    name = experiment.name
    yield Heading(f"Cross-validation with {name}" + (", as in the paper" if experiment.published else ""))
    width = min(experiment.settings, key=lambda units: abs(units - _PAPER_WIDTH))
    networks = ("dbn", "mlp")
    yield from experiment.by_setting(f"Table 2: hidden units, {name}", "units a layer", networks)
    entries = [(method, width if method in networks else None) for method in experiment.methods]
    yield experiment.by_method(f"Table 3: classifiers, the networks with {width:g} units a layer", entries)
    yield from experiment.confusion(f"Table 4: confusion of DBN + MLP, {name}", networks, width)


def _figure_2(experiment: _Experiment) -> Iterator[Block]:
    title, methods = "Figure 2: benchmark classifiers", experiment.methods
    yield Heading("Within each corpus")
    yield Paragraph(f"Five-fold cross-validation with shared speakers. Classes: {experiment.classes}.")
    yield experiment.by_method(title, [(method, None) for method in methods])
    bars = [
        _series(corpus, range(len(methods)), [experiment.at(method, corpus=corpus) for method in methods])
        for corpus in experiment.corpora
    ]
    yield Plot(title, "bars", "method", _ACCURACY, bars, [experiment.label(method) for method in methods], (0, 100))


def _figure_3(experiment: _Experiment) -> Iterator[Block]:
    yield Heading("Transfer without target labels")
    yield Paragraph(f"Methods see a share alpha of the target, and are tested on half. Classes: {experiment.classes}.")
    yield from experiment.by_setting("Figure 3: accuracy by alpha", "alpha", experiment.methods)


def _figure_4(experiment: _Experiment) -> Iterator[Block]:
    yield Heading("Transfer with target labels")
    yield Paragraph(f"Methods see half of the target, and a share eta has labels. Classes: {experiment.classes}.")
    yield from experiment.by_setting("Figure 4: accuracy by eta", "eta", experiment.methods)


def _figure_5(experiment: _Experiment) -> Iterator[Block]:
    yield Heading("Transfer with half of the target labelled")
    yield experiment.by_method("Figure 5: accuracy", [(method, None) for method in experiment.methods])
    yield from experiment.confusion("Figure 5: confusion of SAE + SVM", experiment.methods)


_SECTIONS = {
    "shared speakers": _dbn_tables,
    "separate speakers": _dbn_tables,
    "figure 2": _figure_2,
    "figure 3": _figure_3,
    "figure 4": _figure_4,
    "figure 5": _figure_5,
}


def _score(found: Measurement) -> str:
    return f"{found.accuracy:.1f}" + ("" if found.spread is None else f" ± {found.spread:.1f}")


def _series(name: str, x: Sequence[float], found: Sequence[Measurement]) -> Series:
    low, high = ([each.accuracy + side * (each.spread or 0) for each in found] for side in (-1, 1))
    return Series(name, list(x), [each.accuracy for each in found], low, high)
