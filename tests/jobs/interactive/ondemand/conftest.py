import pytest

from tests.support.apps import batch_connect


@pytest.fixture
def imported(tmp_path):
    """Write an app that has these files, and import it."""

    def write_and_import(files=None, **options):
        return batch_connect.Imported(batch_connect.write(tmp_path / "plots", files, **options))

    return write_and_import
