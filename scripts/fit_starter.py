"""Fit the starter model that ships in the package.

python scripts/fit_starter.py CORPORA    # the folder that holds emodb/, ravdess/ and nemo/
"""

import sys
from dataclasses import replace
from pathlib import Path

import emotune
from emotune.api.recognizer import STARTER
from emotune.cli.console import ProgressBars
from emotune.storage.model_file import Heard

corpora = [Path(sys.argv[1], name) for name in ("emodb", "ravdess", "nemo")]
model = emotune.train(*corpora, runtime=emotune.Runtime(progress=ProgressBars()))
# Only aggregate weights ship. The starter knows its corpora again by their file names, not by fingerprints.
card = replace(model.card, history=tuple(replace(each, remembered=False) for each in model.card.history))
replace(model, card=card, heard=Heard(*(prints[:0] for prints in model.heard))).save(STARTER)
print(f"Wrote {STARTER.name}: {STARTER.stat().st_size:,} bytes")
