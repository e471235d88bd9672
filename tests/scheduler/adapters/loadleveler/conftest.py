import pytest

from scheduler.adapters.base import Installation
from scheduler.adapters.loadleveler import LoadLevelerAdapter
from tests.support.adapters.transcript import Transcript


@pytest.fixture
def transcript():
    transcript = Transcript()
    yield transcript
    transcript.assert_finished()


@pytest.fixture
def adapter(transcript):
    return LoadLevelerAdapter(transcript.run, Installation())
