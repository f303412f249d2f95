"""Fit the starter model that ships in the package.

python scripts/fit_starter.py CORPORA    # the folder that holds emodb/, ravdess/ and nemo/
"""

import sys
from dataclasses import replace
from pathlib import Path

import emotune
from emotune.cli.options import ProgressBars
from emotune.model import Seen
from emotune.model_file import STARTER

corpora = [Path(sys.argv[1], name) for name in ("emodb", "ravdess", "nemo")]
model = emotune.train(*corpora, runtime=emotune.Runtime(progress=ProgressBars()))
# Only aggregate weights ship. The starter knows its corpora again by their file names, not by fingerprints.
card = replace(model.card, history=tuple(replace(each, remembered=False) for each in model.card.history))
replace(model, card=card, seen=Seen.in_training(model.seen.trained[:0])).save(STARTER)
print(f"Wrote {STARTER.name}: {STARTER.stat().st_size:,} bytes")
