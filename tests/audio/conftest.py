import pytest

from emotune.audio.decode import decode
from emotune.formats.timeline.reader import read_turns
from emotune.records.clips import Clip


@pytest.fixture(scope="session")
def call_turns(examples):
    """The samples of the example call's turns. Its two speakers alternate."""
    call = str(examples / "call.opus")
    return [
        decode(Clip(call, start=turn.start, end=turn.end, channel=turn.channel))
        for turn in read_turns(examples / "call.rttm", call, ())
    ]
