"""Settings of sites and profiles. The programs and replies are written from IBM's manuals."""

import os
import subprocess

import pytest

from scheduler.adapters.base import Installation
from scheduler.adapters.capabilities import Privacy
from scheduler.adapters.lsf import LsfAdapter
from scheduler.model.commands import Reply
from scheduler.model.errors import Refused
from scheduler.model.requests import Submission

ACCEPTS = """
echo "${LSB_JOB_CWD:-$PWD}" >started-in
[ -v BSUB_QUIET ] || echo "Job <45> is submitted to default queue <normal>."
"""
# The real one tries again every SUB_TRY_INTERVAL for ever. This one ends as if it had been killed.
HAS_TOO_MANY_PENDING = """
for ((try = 1; try != ${LSB_NTRIES:-0}; try++)); do
    echo "User <ada>: Pending job threshold reached. Retrying in 60 seconds..." >&2
    ((try < 2)) || exit 143
done
echo "User <ada>: Pending job threshold reached. Job not submitted." >&2
exit 255
"""
ADMINISTRATORS = {"far": "fay poll", "near": "lsfadmin ben"}


def submit(directory, bsub, **profile):
    (directory / "bsub").write_text(f"#!/bin/bash{bsub}")
    (directory / "bsub").chmod(0o755)
    (directory / "job.sh").write_text("true\n")
    adapter = LsfAdapter(None, Installation(str(directory)))
    command = adapter.submit_command(
        Submission(name="a", directory=str(directory), script="job.sh", script_text="true\n")
    )
    env = os.environ | profile | command.env
    done = subprocess.run(command.argv, cwd=command.directory, env=env, capture_output=True)
    return adapter.read_submit_reply(Reply(done.returncode, done.stdout, done.stderr))


def test_profile_neither_hides_the_id_nor_moves_the_job(tmp_path):
    assert submit(tmp_path, ACCEPTS, BSUB_QUIET="1", LSB_JOB_CWD="/scratch/%J") == "45"
    assert (tmp_path / "started-in").read_text() == f"{tmp_path}\n"


@pytest.mark.parametrize("profile", [{}, {"LSB_NTRIES": "100"}])
def test_too_many_pending_jobs_are_a_refusal_and_no_wait(tmp_path, profile):
    with pytest.raises(Refused, match=r"Pending job threshold reached\. Job not submitted"):
        submit(tmp_path, HAS_TOO_MANY_PENDING, **profile)


def missing_privilege(user, roles=""):
    """Ask the cluster `near`, which is connected to the cluster `far`."""

    def run(command):
        program, *arguments = command.argv
        clusters = arguments[1:] or ADMINISTRATORS
        answers = {
            "lsid": "My cluster name is near\nMy master name is head\n",
            "bparams": f"\tENABLE_JOB_INFO_BY_ADMIN_ROLE = {roles}\n\tSECURE_JOB_INFO_LEVEL = 4\n",
            "lsclusters": "".join(f"LSF administrators: {ADMINISTRATORS[c]}\n" for c in clusters),
        }
        return Reply(0, answers[program].encode())

    return LsfAdapter(run, Installation()).require(Privacy).missing_privilege(user)


def test_hidden_jobs_are_seen_by_the_primary_administrator_and_by_others_only_by_their_role():
    assert missing_privilege("lsfadmin") == missing_privilege("root") == ""
    assert "needs ENABLE_JOB_INFO_BY_ADMIN_ROLE=cluster" in missing_privilege("ben")
    assert "needs ENABLE_JOB_INFO_BY_ADMIN_ROLE=cluster" in missing_privilege("ben", "queue")
    assert missing_privilege("ben", "usergroup queue cluster") == ""
    assert missing_privilege("fay", "cluster") == "fay is no LSF administrator"
