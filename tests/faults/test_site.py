"""The quick races, restarts, crashes and restore on one site, since a site is slow to start."""

import signal

import pytest

from tests.faults.test_backup import restore_repeats_nothing
from tests.faults.test_crashes import kill_every_part_once
from tests.faults.test_races import mixtures, race
from tests.faults.test_restarts import EVERYTHING, TWO_OF_EACH, assert_nothing_was_kept, restart
from tests.support.portals.deployments import running_deployment
from tests.support.portals.work_in_progress import WorkInProgress


@pytest.fixture(scope="module")
def deployment(request):
    with running_deployment("site", request, **TWO_OF_EACH) as running:
        yield running


def test_mixed_requests_end_in_one_state(deployment):
    earlier = deployment.log.count("Traceback")
    for kinds, is_running in mixtures(3):
        race(deployment, kinds, is_running=is_running)
    assert deployment.log.count("Traceback") == earlier, deployment.log
    assert "deadlock" not in deployment.servers["PostgreSQL"].log


def test_each_web_server_and_worker_is_restarted_while_in_use(deployment):
    def expire_leases():
        deployment.sql("DELETE FROM background_lease")

    earlier = deployment.log.count("Traceback")
    with WorkInProgress(deployment, EVERYTHING) as work:
        for part in ("web 1", "worker 1"):
            restart(deployment, work, part, signal.SIGTERM)
        for part in ("web 2", "worker 2"):
            restart(deployment, work, part, signal.SIGKILL, expire_leases)
    assert deployment.log.count("Traceback") == earlier, deployment.log
    assert "secret-key" not in deployment.log
    assert_nothing_was_kept(deployment)


def test_each_job_runs_once_though_every_part_is_killed(deployment):
    kill_every_part_once(deployment)
    assert "Waiting for the database" in deployment.log


def test_restored_backup_revives_no_sign_in_and_repeats_nothing(deployment, tmp_path):
    restore_repeats_nothing(deployment, tmp_path)
