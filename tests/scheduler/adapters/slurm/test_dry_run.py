"""Dry runs that the test cluster cannot stage. The replies are written, not recorded."""

import pytest

from scheduler.adapters.base import Installation
from scheduler.adapters.capabilities import DryRun
from scheduler.adapters.slurm import SlurmAdapter
from scheduler.model.errors import Unreachable
from scheduler.model.requests import Submission
from tests.support.adapters.transcript import Transcript

ACCEPTED = (
    "sbatch: Job 7 to start at 2030-01-01T00:00:00+0000 using 1 processors on nodes n1 "
    "in partition batch"
)
PARTITION = (
    "PartitionName=batch AllowAccounts=science Default=YES QoS=N/A MaxTime=01:00:00 State=UP"
)


def dry_run_with(transcript, directives=""):
    text = f"#!/bin/sh\n#SBATCH {directives}\n"
    submission = Submission(name="a", directory="/jobs", script="a.sh", script_text=text)
    answer = SlurmAdapter(transcript.run, Installation()).require(DryRun).dry_run(submission)
    transcript.assert_finished()
    return answer


def accepting(config):
    transcript = Transcript()
    transcript.expect("sbatch", stderr=ACCEPTED)
    transcript.expect("scontrol", config)
    transcript.expect("bash", "ada\n\n\n\n\n")
    transcript.expect("scontrol", PARTITION)
    return transcript


def with_accounting(enforce):
    transcript = accepting(
        "AccountingStorageType = accounting_storage/slurmdbd\nClusterName = c\n"
        f"AccountingStorageEnforce = {enforce}"
    )
    transcript.expect("sacctmgr", "normal||||||||")
    transcript.expect("sacctmgr", "chem|c|chem||normal|||||\nchem|other|chem||normal|||cpu=1||")
    transcript.expect("sacctmgr", "c|root||\nc|science|root|cpu=4\nc|chem|science|")
    return transcript


@pytest.mark.parametrize(("version", "makes"), [("22.05.8", False), ("23.02.0", True)])
def test_without_accounting_the_partition_and_the_release_count(version, makes):
    answer = dry_run_with(accepting(f"SLURM_VERSION = {version}"), "-t 61")

    assert [each.place.line for each in answer.objections] == [2]
    assert answer.makes_log_directories is makes


def test_account_has_the_access_and_the_limits_of_the_one_above_it():
    assert dry_run_with(with_accounting("limits"), "-n 4").objections == ()
    assert dry_run_with(with_accounting("associations"), "-n 5").objections == ()
    [objection] = dry_run_with(with_accounting("limits"), "-n 5").objections
    assert objection.message.startswith("The account science allows at most 4 cores")


def test_limits_that_cannot_be_read_are_left_to_own_rules():
    transcript = accepting("AccountingStorageType = accounting_storage/slurmdbd")
    transcript.expect("sacctmgr", stderr="sacctmgr: error: Connection refused", exit_code=1)

    answer = dry_run_with(transcript)

    assert (answer.is_accepted, answer.judges_resources) == (True, False)
    assert "could not be read" in answer.caveat


def test_full_controller_gives_no_verdict():
    transcript = Transcript()
    words = "allocation failure: Resource temporarily unavailable"
    transcript.expect("sbatch", stderr=words, exit_code=1)

    with pytest.raises(Unreachable):
        dry_run_with(transcript)
