"""A pytest plugin that runs slow files first, so that no process is left with one at the end."""

import pytest

# By the fixtures that a file uses. Tests of live schedulers mostly wait, so they go beside the
# PostgreSQL pass, which needs the cores. Whole portals come next, and then smaller servers.
SLOWEST_FIRST = [
    {"account", "gridengine", "htcondor", "prometheus", "slurm_centre", "stage"},
    {"playwright", "client_machine", "portal", "deployment", "start_portal", "start_site"},
    {"compute_nodes", "slurm"},
    {"queue", "transactional_db"},
]


def rank(item):
    if "faults" in item.path.parts:  # these ask for their servers as they run
        return 0
    uses = [not fixtures.isdisjoint(item.fixturenames) for fixtures in SLOWEST_FIRST]
    return [*uses, True].index(True)


@pytest.hookimpl(trylast=True)
def pytest_collection_modifyitems(items):
    ranks = {}
    for item in items:
        ranks[item.path] = min(rank(item), ranks.get(item.path, len(SLOWEST_FIRST)))
    items.sort(key=lambda item: ranks[item.path])
