"""The command that writes a model for other programs: export."""

from pathlib import Path
from typing import Annotated

from typer import Option

from emotune.cli import options
from emotune.cli.outputs import Force, Outputs

_SPEAKER = "Answer as for this speaker, to whom the model was adapted. Default: as for clips without an id."


def export(
    output: Annotated[Path, Option("--output", "-o", metavar="FILE.onnx", help="The ONNX file to write.")],
    model: options.ModelArgument = None,
    speaker: Annotated[str | None, Option(metavar="ID", help=_SPEAKER)] = None,
    classes: options.Classes = None,
    force: Force = False,
) -> None:
    """Write a model as one ONNX file, for other programs.

    The file takes 16 kHz mono samples, and gives each class's probability.
    """
    from emotune import onnx_export
    from emotune.recognizer import load

    outputs, found = Outputs("export", force, [output], others=[model]), load(model)
    with outputs.writing(output):
        onnx_export.export(found, output, speaker=speaker, classes=classes)
    order = ", ".join(found.chosen_classes(classes))
    options.tell(f"Wrote {output}. Its classes, in order: {order}.{options.terms_sentence(found.card.terms)}")
