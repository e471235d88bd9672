"""JOBDECK_TEST_DATABASE=sqlite or postgresql runs that database's share of the tests."""

import os

import pytest
from django.conf import settings
from django.contrib.contenttypes.management import create_contenttypes
from django.db.models.signals import post_migrate

DATABASE = os.environ.get("JOBDECK_TEST_DATABASE")


def databases_of(item):
    """Tests that use the database run on both, but those that need real servers only on one."""
    fixtures = set(item.fixturenames)
    if "site_deck" in fixtures:
        return {"postgresql"}
    uses_database = {"db", "transactional_db"} & fixtures or item.get_closest_marker("django_db")
    return {"sqlite", "postgresql"} if uses_database and "slurm" not in fixtures else {"sqlite"}


def pytest_collection_modifyitems(config, items):
    if DATABASE:
        config.hook.pytest_deselected(items=[i for i in items if DATABASE not in databases_of(i)])
        items[:] = [item for item in items if DATABASE in databases_of(item)]


@pytest.fixture(scope="session")
def django_db_modify_db_settings(request):
    # These fill in permissions and content types after each test's flush. Jobdeck uses neither.
    post_migrate.disconnect(dispatch_uid="django.contrib.auth.management.create_permissions")
    post_migrate.disconnect(create_contenttypes)
    if DATABASE == "postgresql":
        server = request.getfixturevalue("postgres")
        settings.DATABASES["default"].update(PORT=server.port, PASSWORD=server.password)
