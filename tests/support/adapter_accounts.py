"""An adapter at work for one user, on a real scheduler."""

import shutil
import subprocess
import tempfile
from pathlib import Path

from scheduler.adapters.base import Installation
from scheduler.adapters.slurm import SlurmAdapter
from scheduler.commands import Reply
from scheduler.requests import JobOptions, Submission
from scheduler.transports.base import Transport
from tests.support.waiting import wait_for


class Account:
    """Submits and watches through any adapter."""

    def __init__(self, adapter, user, directory):
        self.adapter = adapter
        self.user = user
        self.directory = directory

    def submission(self, body, *, name="test", script="job.sh", **options):
        text = f"#!/bin/bash\n{body}\n"
        (self.directory / script).write_text(text)
        (self.directory / script).chmod(0o644)
        return Submission(
            name=name,
            directory=str(self.directory),
            script=script,
            script_text=text,
            options=JobOptions(**options),
        )

    def send(self, submission):
        reply = self.adapter.run(self.adapter.submit_command(submission))
        return self.adapter.read_submit_reply(reply)

    def submit(self, body, **keywords):
        return self.send(self.submission(body, **keywords))

    def jobs(self, submission_id):
        return {job.id: job for job in self.adapter.look_up([submission_id]).jobs}

    def job(self, job_id):
        return self.jobs(job_id)[job_id]

    def when(self, job_id, condition):
        return wait_for(lambda: condition(job := self.job(job_id)) and job)

    def finished(self, submission_id):
        """Every record of the submission, once all are final."""

        def all_final():
            jobs = self.jobs(submission_id)
            return all(job.state.is_final for job in jobs.values()) and jobs

        return wait_for(all_final)

    def outcome(self, job_id):
        return self.finished(job_id)[job_id]


class UserTransport(Transport):
    def __init__(self, settings):
        super().__init__()
        self.settings = settings

    def run_script(self, script, timeout_seconds):
        done = subprocess.run(
            ["bash", "--norc", "-s"],
            input=script.encode(errors="surrogateescape"),
            capture_output=True,
            timeout=timeout_seconds,
            **self.settings,
        )
        return Reply(done.returncode, done.stdout, done.stderr)


def slurm_account(slurm, user, *, profile="", env=None):
    home = Path(tempfile.mkdtemp(prefix="home-", dir=slurm.directory))
    (home / ".bash_profile").write_text(profile)
    directory = home / "my job [1]"
    directory.mkdir()
    for path in (home, home / ".bash_profile", directory):
        shutil.chown(path, user)
    settings = slurm.process_settings(user)
    settings["env"]["HOME"] = str(home)
    adapter = SlurmAdapter(UserTransport(settings).run, Installation(env=env or slurm.env))
    return Account(adapter, user, directory)
