"""Slow files run first, so that no process is left alone with one at the end."""

import pytest

# By the fixtures that a file uses: whole portals, and then real servers.
SLOWEST_FIRST = [
    {"chromium", "laptop", "start_portal", "start_site"},
    {"compute_nodes", "gridengine", "htcondor", "prometheus", "slurm"},
]


def rank(item):
    uses = [not fixtures.isdisjoint(item.fixturenames) for fixtures in SLOWEST_FIRST]
    return [*uses, True].index(True)


@pytest.hookimpl(trylast=True)
def pytest_collection_modifyitems(items):
    ranks = {}
    for item in items:
        ranks[item.path] = min(rank(item), ranks.get(item.path, len(SLOWEST_FIRST)))
    items.sort(key=lambda item: ranks[item.path])
