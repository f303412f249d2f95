"""The commands that run the two papers' experiments: reproduce dbn and reproduce sae."""

import json
import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option, Typer

from emotune.cli import options
from emotune.cli.options import read_inputs, tell
from emotune.cli.outputs import Force, Outputs, check_report_name
from emotune.papers import grids
from emotune.records.clips import Corpus, ReadOptions
from emotune.records.errors import OptionError
from emotune.records.runtime import Runtime

if TYPE_CHECKING:
    from emotune.papers.results import Reproduction


app = Typer(help="Run the experiments of a published paper.", no_args_is_help=True, rich_markup_mode=None)

_Features = Annotated[str | None, Option(metavar="NAME", help="Another feature set than the paper's.")]
_Seeds = Annotated[int, Option(metavar="N", help="How many times to run everything, each time with other splits.")]
_Default = Annotated[bool, Option(help="Also score the default method, which needs its encoder.")]
_FOLDER = "Also write JSON, the tables and SVG figures here."
_RESULT_FILES = ("results.json", "tables.txt")


@dataclass
class _Results:
    """The options that say where the results go."""

    folder: Annotated[Path | None, Option("--output", "-o", metavar="FOLDER", help=_FOLDER)] = None
    as_json: options.Json = False
    report: options.Report = None
    force: Force = False

    def checked(self, corpora: list[Corpus]) -> Outputs:
        """Refuse now what could not be written after the long run."""
        check_report_name(self.report)
        folder, files = self.folder, []
        if folder:
            if folder.is_file():
                raise OptionError(f"The output {folder} is a file. Give a folder.")
            files = [folder / name for name in _RESULT_FILES]
            files += [*folder.glob("figure-*.svg"), *folder.glob("table-*.svg")]
        outputs = Outputs("reproduce", self.force, [self.report, *files], corpora)
        if folder:
            folder.mkdir(parents=True, exist_ok=True)
        return outputs

    def show(self, result: Reproduction, outputs: Outputs) -> None:
        from emotune.records.document import Heatmap, Plot
        from emotune.report.charts import write_chart
        from emotune.report.reproduction import reproduction_document
        from emotune.report.text import as_text

        document = reproduction_document(result)
        data, tables = json.dumps(result.as_dict(), indent=2) + "\n", as_text(document)
        print(data if self.as_json else tables, end="")
        if self.report:
            outputs.report(self.report, document)
        if self.folder:
            for name, text in zip(_RESULT_FILES, (data, tables), strict=True):
                with outputs.stream(self.folder / name) as file:
                    file.write(text)
            for chart in document.blocks:
                if isinstance(chart, Plot | Heatmap):
                    name = "-".join(re.findall("[a-z0-9]+", chart.title.lower()))
                    with outputs.writing(self.folder / f"{name}.svg") as path:
                        write_chart(chart, path)
            tell(f"Wrote the results and figures to {self.folder}.")


def _command(command: Callable[..., None]) -> Callable[..., None]:
    return app.command()(options.with_shared_options(command, results=_Results))


def _joined(numbers: Iterable[float]) -> str:
    return ",".join(f"{number:g}" for number in numbers)


@_command
def dbn(
    corpus: Annotated[str, Argument(metavar="CORPUS", help="A folder or manifest with labels. The paper's is EmoDB.")],
    widths: Annotated[str, Option(metavar="N,N", help="The units of a hidden layer.")] = _joined(grids.WIDTHS),
    features: _Features = None,
    classes: options.Classes = None,
    seeds: _Seeds = grids.SEEDS,
    default: _Default = False,
    *,
    results: _Results,
    reading: ReadOptions,
    runtime: Runtime,
) -> None:
    """Zhang et al.: a deep belief network with an MLP. Tables 2, 3 and 4."""
    from emotune.papers.reproduce import reproduce_dbn

    corpora = read_inputs([corpus], reading)
    outputs = results.checked(corpora)
    result = reproduce_dbn(
        *corpora,
        widths=_numbers("--widths", widths, int),
        features=features,
        classes=classes,
        seeds=seeds,
        default=default,
        runtime=runtime,
    )
    results.show(result, outputs)


@_command
def sae(
    source: Annotated[str, Option(metavar="CORPUS", help="The labelled corpus to transfer from.")],
    target: Annotated[str, Option(metavar="CORPUS", help="The labelled corpus to transfer to and test on.")],
    figures: Annotated[str, Option(metavar="N,N", help="The figures to run.")] = _joined(grids.FIGURES),
    alphas: Annotated[str, Option(metavar="X,Y", help="Figure 3: shares of the target seen.")] = _joined(grids.ALPHAS),
    etas: Annotated[str, Option(metavar="X,Y", help="Figure 4: shares of the target labelled.")] = _joined(grids.ETAS),
    features: _Features = None,
    classes: options.Classes = None,
    seeds: _Seeds = grids.SEEDS,
    default: _Default = True,
    *,
    results: _Results,
    reading: ReadOptions,
    runtime: Runtime,
) -> None:
    """Liang et al.: transfer with a deep sparse auto-encoder. Figures 2 to 5."""
    from emotune.papers.reproduce import reproduce_sae

    corpora = read_inputs([source, target], reading)
    outputs = results.checked(corpora)
    result = reproduce_sae(
        *corpora,
        figures=_numbers("--figures", figures, int),
        alphas=_numbers("--alphas", alphas, float),
        etas=_numbers("--etas", etas, float),
        features=features,
        classes=classes,
        seeds=seeds,
        default=default,
        runtime=runtime,
    )
    results.show(result, outputs)


def _numbers[Number: (int, float)](option: str, text: str, kind: Callable[[str], Number]) -> list[Number]:
    try:
        return [kind(word) for word in text.replace(",", " ").split()]
    except ValueError as error:
        numbers = "whole numbers" if kind is int else "numbers"
        raise OptionError(f"{option} has {text!r}. Give {numbers} with commas between them.") from error
