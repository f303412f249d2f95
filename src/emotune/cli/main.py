"""The `emotune` command."""

import gc
import io
import logging
import os
import sys
from typing import Annotated

import typer

from emotune.cli import reproduce
from emotune.cli.audio import cache, features, predict
from emotune.cli.corpora import check, compare, evaluate
from emotune.cli.export import export
from emotune.cli.models import adapt, info, suggest, train
from emotune.cli.options import tell
from emotune.cli.recordings import summary, timeline
from emotune.cli.web import label, serve
from emotune.records.errors import EmotuneError

app = typer.Typer(add_completion=False, no_args_is_help=True, pretty_exceptions_enable=False, rich_markup_mode=None)
app.command()(predict)
app.command()(adapt)
app.command()(train)
app.command()(evaluate)
app.command()(compare)
app.command()(suggest)
app.command()(label)
app.command()(timeline)
app.command()(summary)
app.command()(serve)
app.command()(export)
app.command()(features)
app.command()(check)
app.add_typer(reproduce.app, name="reproduce")
app.command()(info)
app.command()(cache)


def _show_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        print(f"emotune {version('emotune')}")
        raise typer.Exit


@app.callback()
def _emotune(
    version: Annotated[bool, typer.Option("--version", callback=_show_version, help="Print the version.")] = False,
) -> None:
    """Recognise emotion in speech, and adapt to your own recordings with few labels or none."""


def main() -> None:
    # Imports make many objects and no garbage. At Python's usual pace, searching them is a tenth of a short run.
    gc.set_threshold(50_000)
    # Idle BLAS threads wait for 2**20 cycles and then sleep. By default they keep cores from the workers much longer.
    os.environ.setdefault("OPENBLAS_THREAD_TIMEOUT", "20")
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8", errors="surrogateescape")
    logging.basicConfig(format="Warning: %(message)s")
    try:
        app(prog_name="emotune")
    except (EmotuneError, OSError) as error:
        tell(f"Error: {error}")
        sys.exit(1)
    except MemoryError:
        tell("Error: out of memory. Give fewer clips at a time, or close other programs. The cache keeps what is done.")
        sys.exit(1)
    finally:
        gc.freeze()  # Nor is there any need to search them as the process ends.
