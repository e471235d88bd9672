"""The quick races, crashes and restore on a site. They share one, since it is slow to start."""

import pytest

from tests.faults.test_backup import restore_repeats_nothing
from tests.faults.test_crashes import kill_every_part_once
from tests.faults.test_races import mixtures, race
from tests.support.portals.deployments import running_deployment


@pytest.fixture(scope="module")
def deployment(request):
    with running_deployment("site", request) as running:
        yield running


def test_mixed_requests_end_in_one_state(deployment):
    earlier = deployment.log.count("Traceback")
    for kinds, is_running in mixtures(3):
        race(deployment, kinds, is_running=is_running)
    assert deployment.log.count("Traceback") == earlier, deployment.log
    assert "deadlock" not in deployment.servers["PostgreSQL"].log


def test_each_job_runs_once_though_every_part_is_killed(deployment):
    kill_every_part_once(deployment)
    assert "Waiting for the database" in deployment.log


def test_restored_backup_revives_no_sign_in_and_repeats_nothing(deployment, tmp_path):
    restore_repeats_nothing(deployment, tmp_path)
