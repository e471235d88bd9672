"""A pytest plugin that sorts files by how they use the machine.

Slow files run first, so that no process is left with one at the end. `--portals` chooses the files
that start a portal or a browser, or those that do not.
"""

import pytest

STARTS_A_PORTAL = {"playwright", "portal", "deployment", "start_portal", "start_site"}
# By the fixtures that a file uses.
SLOWEST_FIRST = [
    {"account", "gridengine", "htcondor", "prometheus", "stage"},
    {"client_machine", "deployment", "start_site"},
    {"compute_nodes", "slurm"},
    {"queue", "transactional_db"},
]


def pytest_addoption(parser):
    parser.addoption(
        "--portals",
        choices=["only", "none"],
        help="run only the files that start a portal or a browser, or none of them",
    )


def asks_for_servers_as_it_runs(item):
    return "faults" in item.path.parts


def starts_a_portal(item):
    is_over_ssh = "client_machine" in item.fixturenames and "/scheduler/" not in item.nodeid
    uses_one = is_over_ssh or not STARTS_A_PORTAL.isdisjoint(item.fixturenames)
    return uses_one or asks_for_servers_as_it_runs(item)


def rank(item):
    if asks_for_servers_as_it_runs(item):
        return 0
    uses = [not fixtures.isdisjoint(item.fixturenames) for fixtures in SLOWEST_FIRST]
    return [*uses, True].index(True)


@pytest.hookimpl(trylast=True)
def pytest_collection_modifyitems(config, items):
    if choice := config.getoption("portals"):
        with_portals = {item.path for item in items if starts_a_portal(item)}
        is_chosen = {item: (item.path in with_portals) == (choice == "only") for item in items}
        config.hook.pytest_deselected(items=[item for item in items if not is_chosen[item]])
        items[:] = filter(is_chosen.get, items)
    ranks = {}
    for item in items:
        ranks[item.path] = min(rank(item), ranks.get(item.path, len(SLOWEST_FIRST)))
    items.sort(key=lambda item: ranks[item.path])
