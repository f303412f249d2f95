"""Fit the starter model that ships in the package.

    python scripts/fit_starter.py MANIFESTS

MANIFESTS is a folder with emodb.csv, cremad.csv (with its votes), banglaser.csv and commonvoice.csv.
"""

import sys
from dataclasses import replace
from pathlib import Path

import emotune
from emotune.cli.options import ProgressBars
from emotune.model import Seen
from emotune.model_file import STARTER

CLASSES = ("anger", "disgust", "fear", "happiness", "neutral", "sadness")
# Each manifest's corpus and terms. The last is the background.
SOURCES = {
    "emodb": ("EmoDB", "CC BY 4.0"),
    "cremad": ("CREMA-D", "ODbL 1.0"),
    "banglaser": ("BanglaSER", "CC BY 4.0"),
    "commonvoice": ("Common Voice", "CC0 1.0"),
}


def credit(name: str) -> str:
    """The paragraph of NOTICE that starts with the name."""
    paragraphs = (Path(__file__).parent.parent / "NOTICE").read_text("utf-8").split("\n\n")
    return next(" ".join(text.split()) for text in paragraphs if text.startswith(name))


*labelled, background = (Path(sys.argv[1], f"{stem}.csv") for stem in SOURCES)
model = emotune.train(
    *labelled, classes=CLASSES, background=background, runtime=emotune.Runtime(progress=ProgressBars())
)
# Only aggregate weights ship. The starter knows its corpora again by their file names, not by fingerprints.
history = tuple(
    replace(record, corpus=name, terms=terms, credit=credit(name), remembered=False)
    for record, (name, terms) in zip(model.card.history, SOURCES.values(), strict=True)
)
replace(model, card=replace(model.card, history=history), seen=Seen.in_training(model.seen.trained[:0])).save(STARTER)
print(f"Wrote {STARTER.name}: {STARTER.stat().st_size:,} bytes")
