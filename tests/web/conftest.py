import shutil
from contextlib import ExitStack

import pytest

import emotune
from emotune.formats.label_file import LabelFile
from emotune.labelling.session import Labelling
from emotune.records.runtime import Runtime
from emotune.segmentation import segmented
from emotune.web.label_app import label_app
from emotune.web.serve_app import serve_app
from tests.web.servers import running


@pytest.fixture(scope="session")
def model():
    return emotune.load()


@pytest.fixture(scope="session")
def served(model):
    with running(lambda access: serve_app(model, access, Runtime(jobs=2), queue=4, max_upload=3_000_000)) as client:
        yield client


@pytest.fixture
def calls(examples, tmp_path):
    """A copy of the examples' manifest, with its clips."""
    shutil.copytree(examples / "clips", tmp_path / "calls" / "clips")
    return shutil.copy(examples / "labels.csv", tmp_path / "calls")


@pytest.fixture
def labeller(model, tmp_path):
    """Starts a labelling server, which saves its model as out.emotune."""
    with ExitStack() as stack:

        def start(target, classes=None, token=None, alert=None):
            session = Labelling(LabelFile(target, segmented=segmented), model, classes, alert)
            return stack.enter_context(
                running(lambda rules: label_app(session, "calls", tmp_path / "out.emotune", rules), token)
            )

        yield start
