"""Divides the tests between the SQLite pass and the PostgreSQL pass.

JOBDECK_TEST_DATABASE=sqlite or postgresql chooses a database, and keeps the tests that can use it.
`make test` adds --once, which repeats on PostgreSQL only what is marked `also_on_postgresql`.
"""

import os

import pytest
from django.conf import settings
from django.contrib.contenttypes.management import create_contenttypes
from django.db import connection
from django.db.models.signals import post_migrate
from django.test import TransactionTestCase

from tests.support.portals.migrated_database import load_migrated_tables, migrated_database

DATABASE = os.environ.get("JOBDECK_TEST_DATABASE")


def pytest_addoption(parser):
    parser.addoption(
        "--once",
        action="store_true",
        help="run each test on one database only, unless it is marked also_on_postgresql",
    )


def databases_of(item):
    """Return the databases on which a test runs. One that needs real servers has only one."""
    fixtures = set(item.fixturenames)
    if "jobdeck_site" in fixtures:
        return {"postgresql"}
    uses_database = {"db", "transactional_db"} & fixtures or item.get_closest_marker("django_db")
    if not uses_database or "slurm" in fixtures:
        return {"sqlite"}
    if item.config.getoption("once"):
        if item.get_closest_marker("only_on_postgresql"):
            return {"postgresql"}
        if not item.get_closest_marker("also_on_postgresql"):
            return {"sqlite"}
    return {"sqlite", "postgresql"}


def pytest_collection_modifyitems(config, items):
    if DATABASE:
        config.hook.pytest_deselected(items=[i for i in items if DATABASE not in databases_of(i)])
        items[:] = [item for item in items if DATABASE in databases_of(item)]


@pytest.fixture(scope="session")
def django_db_modify_db_settings(request):
    # These fill in permissions and content types after each test's flush. Jobdeck uses neither.
    post_migrate.disconnect(dispatch_uid="django.contrib.auth.management.create_permissions")
    post_migrate.disconnect(create_contenttypes)
    # A new connection for each test would have to log in and read the schema again.
    TransactionTestCase._should_reload_connections = lambda _: False
    if DATABASE == "postgresql":
        server = request.getfixturevalue("postgres")
        settings.DATABASES["default"].update(PORT=server.port, PASSWORD=server.password)
        name = settings.DATABASES["default"]["TEST"]["NAME"] = server.new_database()
        load_migrated_tables(server, name)
        type(connection.ops).sql_flush = _delete_all_rows
    else:
        settings.DATABASES["default"]["TEST"]["NAME"].write_bytes(migrated_database())


@pytest.fixture(scope="session")
def django_db_setup(django_db_setup, django_db_blocker):
    """Add the index that a portal makes when it starts."""
    from jobs.active.lists import text_index

    with django_db_blocker.unblock():
        text_index.create_if_missing()


@pytest.fixture(scope="session")
def django_db_keepdb():
    """Have Django use the database that is already migrated. Each run has a new copy."""
    return True


def _delete_all_rows(operations, style, tables, **_):
    """Empty the tables after a test. Django's TRUNCATE would make each table's files anew."""
    return ["; ".join(f"DELETE FROM {operations.quote_name(table)}" for table in tables)]
