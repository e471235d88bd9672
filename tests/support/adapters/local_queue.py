"""The built-in queue in a temporary directory, driven as the portal drives it."""

import sqlite3
from contextlib import closing
from dataclasses import replace
from itertools import count

import psutil

from scheduler.adapters.base import Installation
from scheduler.adapters.local import LocalAdapter
from scheduler.model.controls import Order
from scheduler.model.requests import JobOptions, Submission
from scheduler.runner.program import SUPERVISOR_MODULE
from scheduler.transports.local import LocalTransport
from tests.support.adapters.stopping import stop
from tests.support.waiting import wait_for

# Keeps a job running until the test calls `release`.
HOLD = "until [ -e released ]; do sleep 0.05; done"


class LocalQueue:
    def __init__(self, root, cores=2):
        self.state = root / "the state"
        self.directory = root / "the job"
        self.directory.mkdir(exist_ok=True)
        self.transport = LocalTransport()
        variables = {"JOBDECK_LOCAL_CORES": str(cores)}
        installation = Installation(env=variables, state_directory=str(self.state))
        self.adapter = LocalAdapter(self.transport.run, installation)
        self._numbers = count()

    def submission(self, body, *, first_line="#!/bin/bash", name="test", **options):
        script = f"job{next(self._numbers)}.sh"
        text = f"{first_line}\n{body}\n"
        (self.directory / script).write_bytes(text.encode(errors="surrogateescape"))
        return Submission(
            name=name,
            directory=str(self.directory),
            script=script,
            script_text=text,
            options=JobOptions(**options),
        )

    def send(self, command):
        return self.adapter.read_submit_reply(self.transport.run(command))

    def submit(self, body, *, dependencies=(), only_tasks=None, **details):
        submission = self.submission(body, **details)
        submission = replace(submission, dependencies=dependencies, only_tasks=only_tasks)
        return self.send(self.adapter.submit_command(submission))

    def order(self, control, *ids, signal=""):
        """The words of each refusal."""
        refusals = self.adapter.control(Order(control, signal), ids)
        return {id: refusal.words for id, refusal in refusals.items()}

    def job(self, job_id):
        return self.records(job_id.partition("_")[0])[job_id]

    def run(self, body, **details):
        return self.outcome(self.submit(body, **details))

    def records(self, submission_id):
        return {job.id: job for job in self.adapter.look_up([submission_id]).jobs}

    def states(self, submission_id):
        return {id: job.state for id, job in self.records(submission_id).items()}

    def state_of(self, job_id):
        return self.states(job_id)[job_id]

    def outcomes(self, submission_id):
        wait_for(lambda: all(state.is_final for state in self.states(submission_id).values()))
        return self.records(submission_id)

    def outcome(self, job_id):
        return self.outcomes(job_id)[job_id]

    def release(self):
        (self.directory / "released").touch()

    def text(self, name):
        return (self.directory / name).read_text(errors="surrogateescape")

    def output(self, job):
        return self.text(f"slurm-{job.id}.out")

    def line(self, name):
        """Wait for a job to write a line to this file."""
        wait_for(lambda: (self.directory / name).exists() and self.text(name).endswith("\n"))
        return self.text(name).strip()

    def process(self, name):
        """The process whose id a job writes to this file."""
        return psutil.Process(int(self.line(name)))

    def supervisors(self):
        wanted = [SUPERVISOR_MODULE, str(self.state)]
        processes = psutil.process_iter(["cmdline"])
        return [each for each in processes if (each.info["cmdline"] or [])[-3:-1] == wanted]

    def sql(self, statement):
        with closing(sqlite3.connect(self.state / "queue.sqlite3", timeout=20)) as db, db:
            return db.execute(statement).fetchall()

    def drain(self):
        if self.supervisors():
            stop(self.adapter, [job.submission_id for job in self.adapter.list_jobs().jobs])
        wait_for(lambda: not self.supervisors())


def is_alive(process):
    try:
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False
