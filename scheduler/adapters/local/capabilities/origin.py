"""What a job was submitted to the built-in queue with."""

import glob
import posixpath
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from scheduler.adapters.capabilities import JobOrigin
from scheduler.adapters.local.client import Client
from scheduler.model.records import JobRecord
from scheduler.model.reports import Origin
from scheduler.model.requests import JobOptions, LogPattern, Stream, Submission, distinct_logs
from scheduler.sbatch import filenames, placeholders
from scheduler.sbatch.job_options import options_in

AS_OPTIONS = ("array", "cpus-per-task", "mem", "time")


class LocalOrigin(JobOrigin):
    def origin(self, job: JobRecord) -> Origin:
        """Read what the queue kept. Of an earlier release's job, that may be only the directory."""
        kept = Client(self.adapter).ask_about(job, "origin")
        settings = kept.get("settings", {})
        options = options_in({name: settings[name] for name in AS_OPTIONS if name in settings})
        others = [f"--{name}={value}" for name, value in settings.items() if name not in AS_OPTIONS]
        return Origin(
            directory=kept["directory"],
            script=kept.get("script", ""),
            script_text=kept.get("script_text", ""),
            logs=_logs(job, kept) if "output" in kept else (),
            options=replace(
                options, arguments=tuple(others), script_arguments=tuple(kept.get("arguments", ()))
            ),
        )


def _logs(job: JobRecord, kept: Mapping[str, Any]) -> tuple[LogPattern, ...]:
    if not kept["number"]:  # it has not started, so a task's own id is still open
        arguments = (f"--output={kept['output']}", f"--error={kept['error'] or 'none'}")
        submission = Submission(
            name=kept["name"],
            directory=kept["directory"],
            script="",
            script_text="",
            options=JobOptions(array=kept["tasks"], arguments=arguments),
        )
        return filenames.log_patterns(submission, job.submission_id, job.user, kept["name"])

    values = {"j": str(kept["number"]), "N": kept["node"], "u": job.user, "x": kept["name"]}
    if kept["tasks"]:
        values |= {"A": job.submission_id, "a": kept["tasks"]}
    logs = []
    for stream, name in ((Stream.OUTPUT, kept["output"]), (Stream.ERRORS, kept["error"])):
        if name and name != "/dev/null":
            path = posixpath.join(kept["directory"], placeholders.expand(name, values))
            logs.append((stream, glob.escape(posixpath.normpath(path))))
    return distinct_logs(logs)
