"""With JOBDECK_TEST_DATABASE=postgresql, only the tests that use the database run, and on that."""

import os

import pytest
from django.conf import settings

ON_POSTGRESQL = os.environ.get("JOBDECK_TEST_DATABASE") == "postgresql"


def pytest_collection_modifyitems(config, items):
    def uses_database(item):
        fixtures = {"db", "transactional_db"} & set(item.fixturenames)
        return fixtures or item.get_closest_marker("django_db")

    if ON_POSTGRESQL:
        config.hook.pytest_deselected(items=[item for item in items if not uses_database(item)])
        items[:] = filter(uses_database, items)


@pytest.fixture(scope="session")
def django_db_modify_db_settings(request):
    if ON_POSTGRESQL:
        server = request.getfixturevalue("postgres")
        settings.DATABASES["default"].update(PORT=server.port, PASSWORD=server.password)
