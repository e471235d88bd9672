"""The quick races, crashes and restore on a site. They share one, since it is slow to start."""

import pytest

from tests.faults.test_backup import restore_repeats_nothing
from tests.faults.test_crashes import kill_every_part_once
from tests.faults.test_races import mixtures, race
from tests.support.rigs import rig_for


@pytest.fixture(scope="module")
def rig(request):
    with rig_for("site", request) as running:
        yield running


def test_mixed_requests_end_in_one_state(rig):
    earlier = rig.log.count("Traceback")
    for kinds, is_running in mixtures(3):
        race(rig, kinds, is_running=is_running)
    assert rig.log.count("Traceback") == earlier, rig.log
    assert "deadlock" not in rig.servers["PostgreSQL"].log


def test_each_job_runs_once_though_every_part_is_killed(rig):
    kill_every_part_once(rig)
    assert "Waiting for the database" in rig.log


def test_restored_backup_revives_no_sign_in_and_repeats_nothing(rig, tmp_path):
    restore_repeats_nothing(rig, tmp_path)
