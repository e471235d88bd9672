"""The steps of `jobdeck check` that try centre.toml and the messages of the day."""

from functools import partial

from django.conf import settings
from django.core.exceptions import ImproperlyConfigured

from jobs.centre import config, motd
from jobs.centre.centre_file import EVERY_CLUSTER, Centre
from jobs.clusters.config import registry
from jobs.clusters.status.connection_test import Finding, Step


def run_steps() -> list[Finding]:
    """Return the findings, of which there are none if the portal has no such file."""
    file = settings.CENTRE_FILE
    try:
        centre = config.read(file, {})
    except ImproperlyConfigured as problem:
        advice = "A running portal keeps its last good settings until you mend this."
        return [Finding("file", False, str(problem), advice)]
    if centre == Centre():
        return []
    findings = [Finding("file", True, f"{file}, for {centre.name}")]
    clusters = registry.all_clusters()
    ids = [each.id for each in clusters]
    for name, _ in centre.motd.by_cluster:
        if name not in (EVERY_CLUSTER, *ids):
            message = f"There is no cluster “{name}”."
            findings.append(Finding("motd", False, message, f"The clusters are {', '.join(ids)}."))
    for source in motd.sources(clusters):
        name = f"motd of {source.cluster_id}" if source.cluster else "portal_motd"
        advice = "No message is shown until the file can be read."
        findings.append(Step(name, partial(_read, source), advice).attempt())
    return findings


def _read(source: motd.Source) -> str:
    return source.path if motd.read(source) else f"{source.path} is empty"
