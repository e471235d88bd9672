import pytest

from tests.support.pages.files import Files


@pytest.fixture
def files(jobdeck):
    return Files(jobdeck)


@pytest.fixture
def home(jobdeck):
    return jobdeck.home
