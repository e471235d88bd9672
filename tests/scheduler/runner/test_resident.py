import os
from dataclasses import replace

import psutil
import pytest

from scheduler.adapters.local.client import Client
from scheduler.model.errors import TimedOut
from scheduler.runner.program import RESIDENT_MODULE
from scheduler.transports.local import LocalTransport
from tests.support.adapters.local_queue import is_alive
from tests.support.waiting import wait_for


@pytest.fixture
def residents(home):
    """Returns the resident processes that this test has started."""

    def is_ours(process):
        try:
            return RESIDENT_MODULE in process.cmdline() and process.environ()["HOME"] == str(home)
        except psutil.Error:
            return False

    return lambda: list(filter(is_ours, psutil.Process().children()))


@pytest.fixture
def command(queue):
    return Client(queue.adapter).command


def test_one_process_answers_as_the_commands_do_and_leaks_nothing(queue, command, residents):
    queue.submit("true", arguments=("--hold",))
    queue.adapter.list_jobs()
    [resident] = residents()
    descriptors = resident.num_fds()

    for arguments in (["list"], ["list", "1"], ["details", os.fsdecode(b"\xe9")], ["usage", "="]):
        asked = command(*arguments)
        alone = replace(asked, resident_program=())
        assert queue.transport.run(asked) == queue.transport.run(alone)

    assert residents() == [resident]
    assert resident.num_fds() == descriptors


def test_command_is_answered_when_the_process_has_died(queue, residents):
    job_id = queue.submit("true", arguments=("--hold",))
    queue.adapter.list_jobs()
    [resident] = residents()
    resident.kill()

    assert [job.id for job in queue.adapter.list_jobs().jobs] == [job_id]


def test_process_that_hangs_is_ended_at_the_time_limit(queue, command, residents):
    queue.adapter.list_jobs()
    [resident] = residents()
    resident.suspend()

    with pytest.raises(TimedOut):
        queue.transport.run(replace(command("list"), timeout_seconds=1))

    wait_for(lambda: not is_alive(resident))
    assert not queue.adapter.list_jobs().jobs


def test_process_is_not_shared_between_settings_and_ends_with_its_transport(command, residents):
    transport = LocalTransport()
    for cores in "35":
        reply = transport.run(replace(command("node"), env={"JOBDECK_LOCAL_CORES": cores}))
        assert f'"cpus": {cores},' in reply.text
    started = residents()
    assert len(started) == 2

    del transport

    wait_for(lambda: not any(map(is_alive, started)))
