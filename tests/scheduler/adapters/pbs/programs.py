"""Small programs that stand in for PBS's, so that Jobdeck's shell scripts really run."""

import os
import subprocess
from dataclasses import replace

from scheduler.adapters.base import Installation
from scheduler.model.commands import Reply

KEEPS_WHAT_IT_GETS = """
printf '%s\\n' "$@" >arguments
case ${!#} in ./*) cat "${!#}" ;; *) cat ;; esac >sent
echo 7.head"""


def install(folder, name, body):
    (folder / name).write_text(f"#!/bin/bash\n{body}\n")
    (folder / name).chmod(0o755)


def really(command, **env):
    done = subprocess.run(
        command.argv, cwd=command.directory, env=os.environ | env, capture_output=True, input=b""
    )
    return Reply(done.returncode, done.stdout, done.stderr)


def send(pbs, folder, job):
    """The arguments and the script that reach qsub."""
    install(folder, "qsub", KEEPS_WHAT_IT_GETS)
    (folder / job.script).write_text(job.script_text)
    adapter = pbs(really, Installation(str(folder)))
    command = adapter.submit_command(replace(job, directory=str(folder)))
    assert adapter.read_submit_reply(really(command)) == "7.head"
    assert (folder / job.script).read_text() == job.script_text
    return (folder / "arguments").read_text().splitlines(), (folder / "sent").read_text()
