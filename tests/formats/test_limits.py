import json
import os
import random
import subprocess
import sys
import zipfile

import numpy as np
import pyarrow as pa
import pyarrow.parquet
import pytest

from emotune.formats.corpus import read_corpus
from emotune.formats.feature_table import write_features
from emotune.formats.tables import limits
from emotune.records.clips import Clip
from emotune.records.errors import EmotuneError
from tests.formats.builders import save, save_workbook, touch

CAPPED = """
import json, resource, sys
import emotune.formats.table_corpus, pyarrow.parquet
from emotune.formats.corpus import read_corpus
used = int(open("/proc/self/statm").read().split()[5]) * resource.getpagesize()
resource.setrlimit(resource.RLIMIT_DATA, (used + 400_000_000,) * 2)
for path in sys.argv[1:]:
    try:
        print(json.dumps(f"read {len(read_corpus(path))}"))
    except ValueError as error:
        print(json.dumps(str(error)))
"""


@pytest.mark.skipif(sys.platform != "linux", reason="needs a memory cap")
def test_oversized_tables_are_refused_within_400_mb(tmp_path):
    touch(tmp_path, "a.wav")
    for name, size in (("bytes.csv", limits.MAX_BYTES + 1), ("line.csv", 1_000_000_000)):
        os.truncate(save(tmp_path / name, "path,label\n"), size)
    save(tmp_path / "rows.csv", "path\n" + "a\n" * (limits.MAX_ROWS + 1))
    save(tmp_path / "columns.csv", "path" + ",x" * limits.MAX_COLUMNS + "\na.wav\n")
    save(tmp_path / "padded.csv", "path" + ",x" * 5000 + "\n" + "a.wav\n" * 100_000)
    save(tmp_path / "keys.jsonl", "".join(f'{{"key{number}": 1}}\n' for number in range(50_000)))
    save(tmp_path / "deep.jsonl", "[" * 100_000)
    save(tmp_path / "db.yaml", "- " * 100_000)
    save_workbook(tmp_path / "stray.xlsx", {"Clips": [["path"], ["a.wav"]]}, stray="XFD1048576")
    pyarrow.parquet.write_table(pa.table({"path": pa.nulls(limits.MAX_ROWS + 1)}), tmp_path / "rows.parquet")
    repeated = pa.DictionaryArray.from_arrays(np.zeros(100_000, np.int8), ["x" * 100_000])
    pyarrow.parquet.write_table(pa.table({"path": repeated}), tmp_path / "repeated.parquet", store_schema=False)
    with zipfile.ZipFile(tmp_path / "shape.npz", "w") as archive, archive.open("features.npy", "w") as member:
        np.lib.format.write_array_header_1_0(member, {"descr": "<f4", "fortran_order": False, "shape": (10**7, 10**5)})
    save(tmp_path / "usual.csv", "path,label\n" + "a.wav,sad\n" * 100_000)
    expected = {
        "bytes.csv": "over 4,000,000,000 bytes",
        "line.csv": "bytes in one line",
        "rows.csv": "over 5,000,000 rows",
        "columns.csv": "over 100,000 columns",
        "padded.csv": "most rows have hardly any",
        "keys.jsonl": "most rows have hardly any",
        "deep.jsonl": "Nested too deeply",
        "db.yaml": "levels of nesting",
        "stray.xlsx": "from A1 to XFD1048576",
        "rows.parquet": "over 5,000,000 rows",
        "repeated.parquet": "bytes once unpacked",
        "shape.npz": "cannot be read as NPZ",
        "usual.csv": "read 100000",
    }
    output = subprocess.check_output([sys.executable, "-c", CAPPED, *expected], cwd=tmp_path, text=True)
    for message, line in zip(expected.values(), output.splitlines(), strict=True):
        assert message in json.loads(line)


def test_a_million_rows(tmp_path):
    touch(tmp_path, "call.wav")
    rows = "".join(f"call.wav,sad,{number % 500:03},{number},{number}.5\n" for number in range(1_000_000))
    corpus = read_corpus(save(tmp_path / "t.csv", "path,label,speaker,start,end\n" + rows))
    assert len(corpus) == 1_000_000
    assert corpus.clips[-500] == Clip(str(tmp_path / "call.wav"), "sadness", "000", 999_500, 999_500.5)


TEXTS = {
    "t.csv": 'Title\npath;label;speaker;start;end;channel\na.wav;sad;"0;7";0,5;1:02,5;1\nb.wav;;x;1;2;\n',
    "t.tsv": "name\tf0\tf1\tclass\nu1\t1.5\t2e3\tsad\nu2\t3\t?\tcalm\n",
    "t.jsonl": '{"audio_filepath": "a.wav", "offset": 1, "duration": 2.5}\n{"audio": {"path": "b.wav"}, "label": []}\n',
    "wav.scp": "r1 a.wav\nr2 b.wav\n",
    "segments": "u1 r1 0 1.5\nu2 r2 2 -1 0\n",
    "db.yaml": "name: x\nlicense: CC-BY-4.0\ntables:\n  e:\n    columns:\n      emotion: {scheme_id: e}\n",
    "db.e.csv": "file,start,end,emotion\na.wav,0 days 00:00:01,NaT,sad\n",
}
PIECES = [b"", b"", b"\0", b"\xff", b'"', b"'", b",", b";", b"\t", b"\n", b"\r", b"-", b"1e999", b"[", b"{", b":", b"/"]


@pytest.mark.parametrize("name", [*TEXTS, "f.csv", "f.arff", "f.npz", "f.parquet", "t.xlsx"])
def test_damaged_files_are_read_or_refused_and_never_crash(tmp_path, name):
    touch(tmp_path, "a.wav", "b.wav")
    for other, text in TEXTS.items():
        save(tmp_path / other, text)
    if name.startswith("f."):
        write_features(tmp_path / name, [Clip("a", "sad"), Clip("b", end=2)], ["x", "y"], np.eye(2), ["ok", "error"])
    save_workbook(tmp_path / "t.xlsx", {"Clips": [["path", "start"], ["a.wav", 1.5]]}, merged=["B2:B3"])
    source = tmp_path / {"segments": "wav.scp", "db.e.csv": "db.yaml"}.get(name, name)
    assert read_corpus(source).clips
    original, chance, refused = (tmp_path / name).read_bytes(), random.Random(0), 0
    for _ in range(150):
        data = bytearray(original)
        for _ in range(chance.randint(1, 4)):
            first, piece = chance.randrange(len(data) + 1), chance.choice([*PIECES, chance.randbytes(2)])
            data[first : first + chance.choice([0, 1, 7, *[len(piece)] * 5])] = piece
        save(tmp_path / name, bytes(data))
        try:
            assert read_corpus(source).clips
        except EmotuneError:
            refused += 1
    assert refused
