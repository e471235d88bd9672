"""The fingerprints by which a poll skips the rows of squeue that it has read before."""

import pytest

from scheduler.adapters.base import Installation
from scheduler.adapters.slurm import SlurmAdapter
from scheduler.adapters.slurm.listing.fingerprints import COLUMNS
from scheduler.model.errors import Unreachable
from scheduler.model.lazy_listing import NO_FINGERPRINT
from tests.scheduler.adapters.slurm.test_transcripts import RUNNING, TIMED_OUT, table
from tests.support.adapters.transcript import Transcript

TIMES = {"TimeUsed": "1:00", "StartTime": "1790000000", "EndTime": "1790003600"}
LATER = {"TimeUsed": "2:00", "StartTime": "1790000100", "EndTime": "1790003700"}


def listing(reply, groups="", getent_exit_code=2, **more):
    transcript = Transcript()
    transcript.expect("squeue", reply, **more)
    transcript.expect("getent", groups, exit_code=getent_exit_code)
    return SlurmAdapter(transcript.run, Installation()).list_jobs_lazily()


def read(row):
    found = listing(table(row))
    return found.fingerprints[0], found.record(0)


@pytest.mark.parametrize("state", ["PENDING", "RUNNING", "COMPLETING", "SUSPENDED", "FAILED"])
def test_only_times_that_leave_the_record_as_it_is_leave_the_fingerprint(state):
    row = RUNNING | TIMES | {"State": state, "TimeLimit": "1:00:00"}
    fingerprint, record = read(row)
    assert fingerprint != NO_FINGERPRINT
    assert read(row) == (fingerprint, record)

    changed = {column: read(row | {column: LATER.get(column, "8")}) for column in COLUMNS}

    ignored = {column for column, each in changed.items() if each[0] == fingerprint}
    assert ignored == {"PENDING": {*TIMES}, "RUNNING": {"TimeUsed"}}.get(state, set())
    assert all(changed[column][1] == record for column in ignored)


def test_job_that_starts_gets_another_fingerprint_though_its_times_are_skipped():
    waiting, running = (read(RUNNING | {"State": each}) for each in ("PENDING", "RUNNING"))
    assert waiting[0] != running[0]


def test_banner_changes_no_fingerprint():
    plain = listing(table(RUNNING))
    below_banner = listing(lambda command: f"12 nodes are down\n{table(RUNNING)(command)}")
    assert ([*below_banner.submission_ids], below_banner.fingerprints) == (
        ["7"],
        plain.fingerprints,
    )


@pytest.mark.parametrize(
    ("column", "field"), [("Name", "name"), ("WorkDir", "directory"), ("Account", "account")]
)
def test_typed_text_may_hold_the_fixed_separator(column, field):
    text = "a\x1fPENDING\x1f\n8\x1f"
    assert getattr(read(RUNNING | {column: text})[1], field) == text


def test_tasks_have_the_id_of_their_submission_and_odd_rows_are_noted_when_read():
    ids = ("7_1", "7_[2-9%2]", "8+1", "odd", "9x")
    found = listing(table(*(RUNNING | {"JobArrayID": each} for each in ids)))
    assert [*found.submission_ids][:3] == ["7", "7", "8"]
    assert [job.id for job in found.records()] == list(ids[:3])
    assert [each.partition("|")[0] for each in found.unreadable] == ["odd", "9x"]


def test_failed_listing_is_no_empty_queue():
    with pytest.raises(Unreachable):
        listing("", stderr=TIMED_OUT)


def test_groups_are_named_once_for_all_jobs_and_a_new_name_is_a_change():
    rows = table(*(RUNNING | {"GroupID": each} for each in ("100", "200", "100")))
    before, after = (listing(rows, f"{name}:x:100:ada,ben\n") for name in ("chem", "lab one"))

    assert [job.group for job in after.records()] == ["lab one", "200", "lab one"]
    is_same = [
        one == other for one, other in zip(before.fingerprints, after.fingerprints, strict=True)
    ]
    assert is_same == [False, True, False]
    with pytest.raises(Unreachable, match="groups cannot be read"):
        listing(rows, getent_exit_code=127)
