"""Finds the options of a job that its cluster's scheduler lacks, so that the owner is warned.

The job keeps such an option, in case it goes back to a cluster that has it.
"""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

from jobs.clusters.config import registry
from jobs.clusters.config.cluster_config import Cluster
from jobs.composer.models import Job
from jobs.composer.options.fields import OptionFields
from scheduler.model.errors import Unsupported
from scheduler.model.requests import JobOptions


@dataclass(frozen=True)
class UnsupportedOption:
    name: str  # This is the option's name in JobOptions.
    label: str
    typed: str


def for_cluster(options: JobOptions, cluster: Cluster) -> list[UnsupportedOption]:
    return [
        UnsupportedOption(name, str(OptionFields()[field].label), str(typed))
        for field, typed in OptionFields.as_typed(options).items()
        if (name := OptionFields.OPTION_NAMES.get(field, field))
        not in cluster.adapter_class.options
    ]


def of_job(job: Job) -> list[UnsupportedOption]:
    cluster = registry.find(job.cluster) if job.option_values else None
    return for_cluster(job.options, cluster) if cluster else []


def refuse_new(job: Job, asked: Mapping[str, Any], cluster: Cluster) -> None:
    """Refuse a request that sets an option which the cluster's scheduler lacks.

    A request may repeat a value that the job already has on that cluster.
    """
    present = job.options if cluster.id == job.cluster else JobOptions()
    new = [
        each.name
        for each in for_cluster(replace(JobOptions(), **asked), cluster)
        if asked[each.name] != getattr(present, each.name)
    ]
    if new:
        raise Unsupported(
            f"{cluster.title} has no option {' or '.join(new)}, so the job was not changed. "
            f"Its options are {', '.join(sorted(cluster.adapter_class.options))}."
        )
