"""An adapter at work for one user."""

import os
import shutil
import signal
import subprocess
import tempfile
from dataclasses import replace
from pathlib import Path

from scheduler.adapters import ADAPTERS
from scheduler.adapters.base import Installation
from scheduler.model.commands import Reply
from scheduler.model.errors import TimedOut
from scheduler.model.requests import JobOptions, Submission
from scheduler.transports.base import Transport
from tests.support.schedulers.live_cluster import start_process
from tests.support.waiting import wait_for


class Account:
    """Submits and watches through any adapter."""

    def __init__(self, adapter, user, directory):
        self.adapter = adapter
        self.user = user
        self.directory = directory

    def submission(self, body, *, name="test", script="job.sh", **options):
        """A plain script that is not executable, as a user uploads it, and options beside it."""
        text = f"#!/bin/bash\n{body}\n"
        self.write(script, text)
        return Submission(
            name=name,
            directory=str(self.directory),
            script=script,
            script_text=text,
            options=JobOptions(**options),
        )

    def from_starter(self, body, *, name="test", **options):
        """What a built-in template makes: the options are directives."""
        # Without any options, an adapter may write no directives or submit file at all.
        starter = self.adapter.starter(body, JobOptions(**options or {"cores": 1}))
        for file_name, text in starter.files.items():
            self.write(file_name, text, 0o755 if text.startswith("#!") else 0o644)
        return Submission(
            name=name,
            directory=str(self.directory),
            script=starter.script,
            script_text=starter.files[starter.script],
        )

    def with_options(self, submission, **options):
        return replace(submission, options=JobOptions(**options))

    def write(self, file_name, text, mode=0o644):
        path = self.directory / file_name
        path.write_text(text)
        path.chmod(mode)
        os.chown(path, self.directory.stat().st_uid, -1)

    def send(self, submission):
        reply = self.adapter.run(self.adapter.submit_command(submission))
        return self.adapter.read_submit_reply(reply)

    def submit(self, body, **keywords):
        return self.send(self.submission(body, **keywords))

    def jobs(self, submission_id):
        return {job.id: job for job in self.adapter.look_up([submission_id]).jobs}

    def job(self, job_id):
        """Given a submission's id, its only job. None if there is none just now."""
        jobs = self.jobs(job_id)
        assert len(jobs) <= 1 or job_id in jobs, jobs
        return jobs.get(job_id) or next(iter(jobs.values()), None)

    def when(self, job_id, condition):
        return wait_for(lambda: (job := self.job(job_id)) and condition(job) and job)

    def finished(self, submission_id):
        """Every record of the submission, once all are final."""

        def all_final():
            jobs = self.jobs(submission_id)
            return all(job.state.is_final for job in jobs.values()) and jobs

        return wait_for(all_final)

    def outcome(self, job_id):
        return self.when(job_id, lambda job: job.state.is_final)


class UserTransport(Transport):
    def __init__(self, settings):
        super().__init__()
        self.settings = settings

    def run_script(self, script, timeout_seconds):
        options = {"stdin": subprocess.PIPE, "start_new_session": True, **self.settings}
        with start_process(["bash", "--norc", "-s"], **options) as process:
            try:
                streams = process.communicate(os.fsencode(script), timeout_seconds)
            except subprocess.TimeoutExpired:
                os.killpg(process.pid, signal.SIGKILL)
                raise TimedOut(f"There was no answer within {timeout_seconds:g} s.") from None
        return Reply(process.returncode, *streams)


def live_account(cluster, user, *, profile="", env=None, run=None):
    """`run` replaces a transport that starts the commands as `user` on this machine."""
    home = Path(tempfile.mkdtemp(prefix="home-", dir=cluster.directory))
    (home / ".bash_profile").write_text(profile)
    directory = home / "my job [1]"
    directory.mkdir()
    for path in (home, home / ".bash_profile", directory):
        shutil.chown(path, user)
    settings = cluster.process_settings(user)
    settings["env"]["HOME"] = str(home)
    installation = Installation(cluster.bin, env or cluster.env)
    adapter = ADAPTERS[cluster.scheduler](run or UserTransport(settings).run, installation)
    return Account(adapter, user, directory)
