"""Finds what a script has for another scheduler, and which of it Job Options can take over."""

import posixpath
import re
from dataclasses import dataclass
from typing import Any

from jobs.clusters.config.cluster_config import Cluster
from jobs.clusters.polls import polling
from jobs.composer.models import Job
from jobs.composer.options.fields import OptionFields
from scheduler.adapters.other_dialects import (
    directives_of_other_scheduler,
    variables_of_other_schedulers,
)
from scheduler.checks.findings import Finding
from scheduler.model.requests import Directive, JobOptions, ScriptReading


@dataclass(frozen=True)
class ForeignScript:
    """The directives and variables in a script that are meant for another scheduler."""

    scheduler: str
    dialect: str
    is_partly_understood: bool
    # Each directive comes with a phrase that says what becomes of its value.
    directives: list[tuple[Directive, str]]
    variables: list[tuple[str, str]]
    script: str  # If the job's file only describes a job, this is the script to submit instead.
    # These values can be carried over, and are as they would be typed in Job Options.
    form_values: dict[str, Any]


def find_foreign(job: Job, text: str, own: ScriptReading, cluster: Cluster) -> ForeignScript | None:
    """Describe what the script has for another scheduler, or return None if it has nothing.

    `own` is the script as the cluster's own scheduler reads it.
    """
    adapter = cluster.adapter_class
    foreign, variables = (
        directives_of_other_scheduler(text, adapter),
        variables_of_other_schedulers(text, adapter),
    )
    if not (foreign or variables):
        return None
    reading = foreign.reading if foreign else ScriptReading()
    in_script = {each.option for each in own.directives}
    in_options = {name for name in adapter.options if getattr(job.options, name) not in (None, "")}
    values = _values_usable_on(reading.asked, cluster)

    def outcome_for(option: str | None) -> str:
        if option in in_options:
            return "is set in Job Options"
        if option and option in in_script:
            return "is set by another directive"
        return "can be carried over" if option in values else "cannot be carried over"

    offered = {name: value for name, value in values.items() if name not in in_script | in_options}
    form_values = OptionFields.as_typed(JobOptions(**offered))
    script = reading.program
    if script and not script.startswith("/"):
        form_values["script"] = posixpath.normpath(script)
    dialect = foreign.dialect.name if foreign else ""
    return ForeignScript(
        scheduler=cluster.title,
        dialect=dialect,
        is_partly_understood=dialect in adapter.dialect.understands,
        directives=[(each, outcome_for(each.option)) for each in reading.directives],
        variables=variables[:10],
        script=script,
        form_values=form_values,
    )


def findings(foreign: ForeignScript, text: str) -> list[Finding]:
    """Return one finding for each line that is meant for another scheduler."""
    verb = "may misread or ignore" if foreign.is_partly_understood else "will ignore"
    found = {
        each.line: (
            f"{foreign.scheduler} {verb} this {foreign.dialect} directive. Its value {outcome}."
        )
        for each, outcome in foreign.directives[:50]
    }
    if foreign.script:
        found = {1: f"This {foreign.dialect} is no script, so {foreign.scheduler} cannot run it."}
    for name, instead in foreign.variables:
        if use := re.search(rf"^(?![ \t]*#).*\$\{{?{name}\b", text, re.MULTILINE):
            advice = f" Use {instead}." if instead else ""
            line = text.count("\n", 0, use.start()) + 1
            found.setdefault(line, f"{foreign.scheduler} does not set ${name}.{advice}")
    return [Finding(message, line) for line, message in found.items()]


def _values_usable_on(asked: JobOptions, cluster: Cluster) -> dict[str, Any]:
    """Return the options that can be used on the cluster.

    Each site has its own names for queues and the like, so a name that the cluster lacks is
    dropped.
    """
    status = polling.statuses([cluster])[cluster.id]
    known = {"queue": [queue["name"] for queue in status.queues], "features": [], **status.choices}
    values = {
        name: getattr(asked, name)
        for name in cluster.adapter_class.options.names - {"arguments", "script_arguments"}
    }
    return {
        name: value
        for name, value in values.items()
        if value not in (None, "")
        and (name not in known or set(value.split(",")) <= set(known[name]))
    }
