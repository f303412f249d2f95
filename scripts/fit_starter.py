"""Fit the two starters that ship in the package.

    python scripts/fit_starter.py MANIFESTS

MANIFESTS is a folder with emodb.csv, cremad.csv (with its votes), banglaser.csv and commonvoice.csv.
"""

import sys
from dataclasses import replace
from pathlib import Path

import emotune
from emotune.cli.options import ProgressBars
from emotune.features.extractor import DEFAULT_FEATURES, FAST_FEATURES
from emotune.model import Seen
from emotune.model_file import FAST_STARTER, STARTER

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
runtime = emotune.Runtime(progress=ProgressBars())
for path, features in (STARTER, DEFAULT_FEATURES), (FAST_STARTER, FAST_FEATURES):
    model = emotune.train(*labelled, features=features, classes=CLASSES, background=background, runtime=runtime)
    # Only aggregate weights ship. A starter knows its corpora again by their file names, not by fingerprints.
    history = tuple(
        replace(record, corpus=name, terms=terms, credit=credit(name), remembered=False)
        for record, (name, terms) in zip(model.card.history, SOURCES.values(), strict=True)
    )
    replace(model, card=replace(model.card, history=history), seen=Seen.in_training(model.seen.trained[:0])).save(path)
    print(f"Wrote {path.name}: {path.stat().st_size:,} bytes")
