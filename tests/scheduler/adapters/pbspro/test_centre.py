"""OpenPBS 23.06 as a centre sets it up. The replies were recorded from such a server.

Its default queue routes to `short` and `long`, which choose their nodes by the resource Qlist.
One node is bound to `gpu`. It has a reservation, a hook that rejects jobs, and no job history.
"""

import pytest

from scheduler.adapters.capabilities import Inventory
from scheduler.adapters.pbspro import PbsProAdapter as Pro
from scheduler.model.commands import Reply
from scheduler.model.errors import Refused
from scheduler.model.states import State
from tests.scheduler.adapters.pbs.stand_ins import answering, recorded

SERVER, QUEUES = (recorded(Pro, f"centre_qstat_{name}") for name in ("Bf.txt", "Qf.json"))


def test_nodes_have_the_queues_whose_jobs_can_reach_them():
    inventory = answering(Pro, recorded(Pro, "centre_pbsnodes.json"), QUEUES).require(Inventory)
    assert {node.name: set(node.queues) for node in inventory.list_nodes()} == {
        "node01": {"workq", "short", "long", "route"},
        "node02": {"gpu"},
    }


def test_node_without_a_queues_label_does_not_serve_it():
    nodes = recorded(Pro, "centre_pbsnodes.json").replace(b'"queue":"gpu"', b'"comment":"free"')
    _, second = answering(Pro, nodes, QUEUES).require(Inventory).list_nodes()
    assert set(second.queues) == {"workq", "gpu"}


def test_limits_come_from_the_server_the_routes_and_each_entry_of_max_run():
    queues = {q.name: q for q in answering(Pro, SERVER, QUEUES).require(Inventory).list_queues()}
    assert (queues["route"].is_default, queues["route"].time_limit_seconds) == (True, 48 * 3600)
    assert [queues[name].most_running_per_user for name in ("short", "long")] == [2, 20]


def test_rejection_by_a_hook_is_a_refusal_whatever_its_words():
    words = (
        b"qsub: Job rejected: no allocation for project none.\n"
        b"See https://example.org/help. The request timed out of its grace period\n"
    )
    with pytest.raises(Refused, match="no allocation"):
        answering(Pro).read_submit_reply(Reply(32, b"", words))


def test_task_that_a_server_without_history_has_forgotten_has_only_ended():
    reply = recorded(Pro, "centre_qstat_array_without_history.json")
    states = [job.state for job in answering(Pro, reply, SERVER).list_jobs().jobs]
    assert states == [State.ENDED, State.RUNNING, State.BLOCKED]


def test_answer_counts_although_the_login_node_was_short_of_ports():
    warning = b"pbs_iff: cannot connect to host\npbs_iff: all reserved ports in use\n"
    adapter = answering(Pro, Reply(0, recorded(Pro, "qstat_held.json"), warning))
    assert [job.state for job in adapter.look_up(["7.head"]).jobs] == [State.HELD]
