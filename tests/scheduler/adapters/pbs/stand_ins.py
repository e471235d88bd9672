"""Torque and PBS Pro, answering from recordings or from what a test has written."""

import json
from pathlib import Path

import pytest
from hypothesis import settings

from scheduler.adapters.base import Installation
from scheduler.adapters.capabilities import Inventory
from scheduler.adapters.pbspro import PbsProAdapter
from scheduler.adapters.torque import TorqueAdapter
from scheduler.model.commands import Reply
from scheduler.model.requests import JobOptions, Submission

GIB = 1024**3
FOLDERS = {TorqueAdapter: "torque", PbsProAdapter: "pbspro"}
both = pytest.mark.parametrize("pbs", FOLDERS, ids=FOLDERS.values())
seeded = settings(derandomize=True, deadline=None, max_examples=40, database=None)


def recorded(adapter_class, name):
    return (Path(__file__).parent.parent / FOLDERS[adapter_class] / "recorded" / name).read_bytes()


def sample(pbs, stem):
    return recorded(pbs, f"qstat_{stem}.{'xml' if pbs is TorqueAdapter else 'json'}")


def exchanges(adapter_class):
    """The command and the reply of each recorded case."""
    return {
        each["case"]: (
            each["command"],
            Reply(each["exit_code"], each["stdout"].encode(), each["stderr"].encode()),
        )
        for each in json.loads(recorded(adapter_class, "replies.json"))
    }


def answering(adapter_class, *replies, **installation):
    """Gives these replies in turn, and keeps what it was asked in `commands`."""
    waiting = [Reply(0, each) if isinstance(each, bytes) else each for each in replies]

    def run(command):
        adapter.commands.append(command)
        return waiting.pop(0)

    adapter = adapter_class(run, Installation(**installation))
    adapter.commands = []
    return adapter


def written(adapter_class, entries, section="Jobs"):
    """A reply in the scheduler's format. `entries` has each one's attributes by its name."""
    if adapter_class is PbsProAdapter:
        document = {"pbs_version": "23.06.06"} | ({section: entries} if entries else {})
        return json.dumps(document, indent=4, separators=(",", ":")).encode() + b"\n"
    tag, key = ("Job", "Job_Id") if section == "Jobs" else ("Node", "name")
    body = "".join(_xml({tag: {key: name} | each}) for name, each in entries.items())
    return f"<Data>{body}</Data>\n".encode()


def _xml(value):
    if isinstance(value, dict):
        return "".join(f"<{name}>{_xml(each)}</{name}>" for name, each in value.items())
    return str(value)


def listed(adapter_class, reply):
    return {job.id: job for job in answering(adapter_class, reply).list_jobs().jobs}


def nodes_in(adapter_class, reply):
    queues = recorded(
        adapter_class, f"qstat_Qf.{'txt' if adapter_class is TorqueAdapter else 'json'}"
    )
    return answering(adapter_class, reply, queues).require(Inventory).list_nodes()


def only_job(adapter_class, **attributes):
    return listed(adapter_class, written(adapter_class, {"1.head": attributes}))["1.head"]


def submission(*directives, script="job.sh", directory="/data/run", **options):
    lines = ["#!/bin/bash", *(f"#PBS {each}" for each in directives), "pwd", ""]
    return Submission(
        name="Müller's run",
        directory=directory,
        script=script,
        script_text="\n".join(lines),
        options=JobOptions(**options),
    )


def resources_sent(adapter_class, *directives, **options):
    argv = answering(adapter_class).submit_command(submission(*directives, **options)).argv
    return [word for at, word in enumerate(argv) if argv[at - 1] in ("-l", "-t", "-J")]


def reading(adapter_class, *directives):
    return adapter_class.read_script(submission(*directives).script_text)
