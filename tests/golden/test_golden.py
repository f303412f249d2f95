"""What the commands print, pinned so that a change of structure can be shown to change nothing.

After a change that is meant to alter results, run with EMOTUNE_RENEW_GOLDEN=1 and read the difference in git.
"""

import os
import re
import shutil
from pathlib import Path

import numpy as np
import pytest
from typer.testing import CliRunner

import emotune
from emotune.cli.main import app

HERE = Path(__file__).parent
FOUR = "--classes anger,happiness,neutral,sadness"
PROSODY = "--features prosody204"
NUMBER = re.compile(r"-?\d+(?:\.\d+(?:e-?\d+)?|e-\d+)")
# Whisper runs in int8, which rounds differently on different processors.
EXACT, INT8 = 2e-3, 0.05
CASES = {
    "adapt": (
        EXACT,
        f"train source.csv {PROSODY} -o base.emotune",
        f"adapt target.csv --model base.emotune {FOUR} -o mine.emotune",
        "predict target.csv --model mine.emotune --format csv",
        f"suggest target.csv --model base.emotune {FOUR} -n 4",
        "info mine.emotune",
    ),
    "adapt-without-labels": (
        EXACT,
        f"adapt examples/clips --source source.csv {PROSODY} -o plain.emotune",
        "predict examples/clips --model plain.emotune --format csv",
    ),
    "adapt-svm": (
        EXACT,
        f"adapt target.csv --source source.csv --method svm {PROSODY} {FOUR} -o svm.emotune",
        "predict target.csv --model svm.emotune --format csv",
    ),
    "adapt-starter": (
        INT8,
        f"adapt examples/labels.csv {FOUR} -o starter.emotune >",
        "predict target.csv --model starter.emotune --format csv",
    ),
    "evaluate": (EXACT, f"evaluate examples/labels.csv --method ridge,svm,knn,rbf {PROSODY}"),
    "transfer": (EXACT, f"evaluate target.csv --source source.csv --method ridge,coral {PROSODY} --curve"),
    "check": (EXACT, f"check examples/labels.csv {PROSODY}"),
    "timeline": (
        EXACT,
        f"train examples/labels.csv {PROSODY} -o all.emotune",
        "timeline examples/call.opus --model all.emotune --turns examples/call.rttm --format vtt",
    ),
}


@pytest.fixture
def workplace(examples, tmp_path, monkeypatch):
    shutil.copytree(examples, tmp_path / "examples")
    header, *rows = (examples / "labels.csv").read_text().splitlines()
    for name, speakers in (("source", ("s1", "s2")), ("target", ("s3", "s4"))):
        own = [f"examples/{row}" for row in rows if row.endswith(speakers)]
        (tmp_path / f"{name}.csv").write_text("\n".join([header, *own, ""]))
    monkeypatch.chdir(tmp_path)


def agrees(found, name, tolerance):
    path = HERE / f"{name}.txt"
    if os.environ.get("EMOTUNE_RENEW_GOLDEN"):
        path.write_text(found)
    pinned = path.read_text()
    assert NUMBER.sub("#", found) == NUMBER.sub("#", pinned)
    numbers = [list(map(float, NUMBER.findall(text))) for text in (found, pinned)]
    np.testing.assert_allclose(*numbers, atol=tolerance, rtol=1e-3)


@pytest.mark.parametrize("name", CASES)
def test_commands_print_what_they_did(name, workplace):
    tolerance, *commands = CASES[name]
    printed = []
    for command in commands:
        result = CliRunner().invoke(app, command.removesuffix(">").split(), catch_exceptions=False)
        assert result.exit_code == 0, result.output
        printed.append(f"$ emotune {command}\n{'' if command.endswith('>') else result.stdout}")
    agrees("\n".join(printed), name, tolerance)


@pytest.mark.parametrize(("name", "tolerance"), [("whisper-small", INT8), ("emobase988", EXACT), ("prosody204", EXACT)])
def test_features_keep_their_values(name, tolerance, examples):
    values = emotune.extract_features([examples / f"clips/00{n}.opus" for n in (1, 2)], name).values
    lines = (" ".join(f"{value:.4f}" for value in row[:: len(row) // 40]) for row in values)
    agrees("\n".join(lines) + "\n", name, tolerance)
