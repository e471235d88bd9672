"""Sizes that LSF prints without a unit. A real shell reads lsf.conf; bjobs is a stand-in."""

import json
import subprocess

import pytest

from scheduler.adapters.base import Installation
from scheduler.adapters.lsf import LsfAdapter
from scheduler.adapters.lsf.listing import units
from scheduler.model.commands import Reply
from scheduler.model.errors import TimedOut

KIB, MIB, GIB = 1024, 1024**2, 1024**3
RECORDS = [
    {"JOBID": "1", "STAT": "PEND", "COMBINED_RESREQ": "rusage[mem=4.00]"},
    {"JOBID": "2", "STAT": "PEND", "MEMLIMIT": "4"},
    {"JOBID": "3", "STAT": "PEND", "MEMLIMIT": "4 G"},
]


class Cluster:
    def __init__(self, directory):
        self.configuration = directory / "lsf.conf"
        self.installation = Installation(env={"LSF_ENVDIR": str(directory)})
        self.reads = 0
        self.hangs = False

    def run(self, command):
        if command.argv[0] == "bjobs":
            document = {"COMMAND": "bjobs", "JOBS": len(RECORDS), "RECORDS": RECORDS}
            return Reply(0, json.dumps(document, indent=2, separators=(",", ":")).encode())
        self.reads += 1
        if self.hangs:
            raise TimedOut("There was no answer.")
        done = subprocess.run(command.argv, env=command.env, capture_output=True, check=False)
        return Reply(done.returncode, done.stdout, done.stderr)

    @property
    def adapter(self):
        return LsfAdapter(self.run, self.installation)

    def sizes(self):
        return [job.memory_bytes for job in self.adapter.list_jobs().jobs]


@pytest.fixture
def cluster(tmp_path):
    return Cluster(tmp_path)


@pytest.mark.parametrize(
    ("text", "reserved", "limit"),
    [
        ("LSF_UNIT_FOR_LIMITS=GB", 4 * GIB, 4 * GIB),
        ('LSF_UNIT_FOR_LIMITS=MB\n LSF_UNIT_FOR_LIMITS="k" # since May', 4 * KIB, 4 * KIB),
        ("#LSF_UNIT_FOR_LIMITS=GB", 4 * MIB, 4 * KIB),
        ("LSF_UNIT_FOR_LIMITS=$UNIT", None, None),
    ],
)
def test_unit_is_read_from_the_cluster_once_for_many_polls(cluster, text, reserved, limit):
    cluster.configuration.write_text(f"LSF_TOP=/lsf\n{text}\n")
    assert cluster.sizes() == cluster.sizes() == [reserved, limit, 4 * GIB]
    assert cluster.reads == 1


@pytest.mark.parametrize("hangs", [False, True])
def test_bare_size_is_left_out_while_the_unit_is_unknown(cluster, hangs):
    cluster.hangs = hangs
    assert cluster.sizes() == cluster.sizes() == [None, None, 4 * GIB]
    assert cluster.reads == 1


def test_unit_is_read_again_and_outlasts_a_failure(cluster, monkeypatch):
    monkeypatch.setattr(units, "KEEP_SECONDS", 0)
    for unit, size in (("MB", 4 * MIB), ("GB", 4 * GIB)):
        cluster.configuration.write_text(f"LSF_UNIT_FOR_LIMITS={unit}")
        assert cluster.sizes()[0] == size
    cluster.configuration.unlink()
    assert cluster.sizes()[0] == 4 * GIB


def test_unit_that_a_user_read_is_not_kept_for_the_poll(cluster):
    cluster.configuration.write_text("LSF_UNIT_FOR_LIMITS=KB")
    assert cluster.adapter.look_up(["1"]).jobs[0].memory_bytes == 4 * KIB
    cluster.configuration.write_text("LSF_UNIT_FOR_LIMITS=GB")
    assert cluster.sizes()[0] == 4 * GIB


@pytest.mark.parametrize(
    ("directive", "size"),
    [("-M 4", None), ("-R rusage[mem=4]", None), ("-M 4GB", 4 * GIB)],
)
def test_directive_has_a_size_only_with_a_unit(directive, size):
    assert LsfAdapter.read_script(f"#BSUB {directive}\n").asked.memory_bytes == size
