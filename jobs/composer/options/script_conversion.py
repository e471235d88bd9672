"""A script on another scheduler than it was written for, and what Job Options can save of it."""

import posixpath
import re
from dataclasses import dataclass
from typing import Any

from jobs.clusters.config.cluster_config import Cluster
from jobs.clusters.polls import polling
from jobs.composer.models import Job
from jobs.composer.options.fields import OptionFields
from scheduler.adapters.other_dialects import foreign_directives, foreign_variables
from scheduler.checks.findings import Finding
from scheduler.model.requests import Directive, JobOptions, ScriptReading


@dataclass(frozen=True)
class ForeignScript:
    scheduler: str
    dialect: str
    is_partly_understood: bool
    directives: list[tuple[Directive, str]]  # each with what becomes of it
    variables: list[tuple[str, str]]
    script: str  # to submit instead of a file that only describes a job
    form_values: dict[str, Any]  # as typed into Job Options


def find_foreign(job: Job, text: str, own: ScriptReading, cluster: Cluster) -> ForeignScript | None:
    adapter = cluster.adapter_class
    foreign, variables = foreign_directives(text, adapter), foreign_variables(text, adapter)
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
    """One for each line."""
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
    """Names of queues and the like are a site's own, so only those that this one has are kept."""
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
