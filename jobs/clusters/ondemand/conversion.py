"""Writes the configuration for OnDemand's clusters, with notes on everything that it leaves out."""

import re
from pathlib import Path
from typing import Any, NamedTuple

import tomlkit

from jobs.clusters.ondemand import access, descriptions
from jobs.clusters.ondemand.descriptions import Description
from jobs.clusters.ondemand.links import links_of
from jobs.pages import non_utf8
from scheduler.model.errors import Refused
from scheduler.transports.ssh import DESTINATION

POLL_USER = "jobdeck-poll"


class AdapterMapping(NamedTuple):
    """How one of OnDemand's adapters maps to a Jobdeck scheduler and its settings."""

    scheduler: str
    # This maps a key under `job` to the environment variable that gets its value.
    variables: dict[str, str]
    bin_key: str = "bin"


ADAPTERS = {
    "slurm": AdapterMapping("slurm", {"conf": "SLURM_CONF", "cluster": "SLURM_CLUSTERS"}),
    "torque": AdapterMapping("torque", {"host": "PBS_DEFAULT"}),
    "pbspro": AdapterMapping("pbspro", {"host": "PBS_DEFAULT", "exec": "PBS_EXEC"}, bin_key="exec"),
    "sge": AdapterMapping("gridengine", {"sge_root": "SGE_ROOT"}),
    "lsf": AdapterMapping(
        "lsf",
        {f"{each}dir": f"LSF_{each.upper()}DIR" for each in ("env", "bin", "lib", "server")},
        bin_key="bindir",
    ),
    "htcondor": AdapterMapping("htcondor", {}),
}


def convert(source: Path) -> tuple[str, list[str]]:
    """Return the configuration as TOML, which is empty if no cluster is usable, and the notes."""
    tables: dict[str, dict[str, Any]] = {}
    notes, taken = [], set()
    try:
        files = descriptions.files_in(source) if source.is_dir() else [source]
    except Refused as problem:
        return "", [non_utf8.readable(str(problem))]
    for file in files:
        if file != source and file.suffix not in descriptions.SUFFIXES:
            notes.append(f"{file.name}: left out. OnDemand reads only .yml and .yaml files.")
            continue
        try:
            clusters = descriptions.read(file)
        except Refused as problem:
            notes.append(f"{file.name}: left out. {problem}")
            # A later file of the same name must not take its place, as it may have laxer access
            # rules.
            taken.add(descriptions.id_for(file.stem))
            continue
        for cluster in clusters:
            cluster_id = descriptions.id_for(cluster.name)
            if cluster_id in taken:
                notes.append(f"{cluster.file_name}: left out. An earlier file is “{cluster_id}”.")
                continue
            taken.add(cluster_id)
            if table := _table(cluster):
                tables[cluster_id] = table
                if cluster_id != cluster.name:
                    notes.append(f"{cluster.file_name}: its id becomes “{cluster_id}”.")
            notes += cluster.notes
    if tables:
        notes.append(
            f"poll_user: a site lists the queue as {POLL_USER}. That ordinary account must exist "
            "on each login node: make it, or name another. A personal portal needs none."
        )
    return tomlkit.dumps({"clusters": tables}) if tables else "", list(
        map(non_utf8.readable, notes)
    )


def _table(cluster: Description) -> dict[str, Any] | None:
    if not cluster.peek("job"):
        cluster.note("job", "there is none, so it is only for logins. The cluster is left out.")
        return None
    adapter = "torque" if cluster.version == "v1" else cluster.text("job.adapter")
    if (mapping := ADAPTERS.get(adapter)) is None:
        cluster.note(
            "job.adapter",
            f"“{adapter}” is not one of {', '.join(ADAPTERS)}. The cluster is left out.",
        )
        return None
    given = {key: cluster.text(f"job.{key}") for key in {mapping.bin_key: "", **mapping.variables}}
    env = {name: given[key] for key, name in mapping.variables.items() if given[key]}
    directory = _directory(cluster, f"job.{mapping.bin_key}", given[mapping.bin_key])
    table: dict[str, Any] = {
        "title": cluster.text("metadata.title") or _title(cluster.name),
        "scheduler": mapping.scheduler,
        **_login(cluster),
        "bin": f"{directory}/bin" if directory and mapping.bin_key == "exec" else directory,
    }
    if adapter == "torque" and cluster.peek("custom.moab"):
        _add_moab(cluster, table, env)
    for key in ("job.bin_overrides", "job.custom_bin"):
        if cluster.peek(key):
            cluster.note(
                key,
                "Jobdeck runs the scheduler's own commands. To keep these, put them and links to "
                "the other commands in one directory, under the usual names, and set bin to that.",
            )
    if adapter == "lsf" and cluster.peek("job.cluster"):
        cluster.note("job.cluster", "Jobdeck uses the LSF cluster that its host belongs to.")
    links = links_of(cluster)
    table |= {"poll_user": POLL_USER, **access.keys_for(cluster)}
    table |= {"env": env, "usage": {"links": links} if links else None}
    if unused := cluster.unused_keys():
        cluster.notes.append(
            f"{cluster.file_name}: {cluster.version}: Jobdeck has no use for {', '.join(unused)}."
        )
    return {key: value for key, value in table.items() if value}


def _title(name: str) -> str:
    return " ".join(re.findall(r"[^\W_]+", name)).title()


def _login(cluster: Description) -> dict[str, Any]:
    """Return the `host` and `port` keys, preferring the submit host, which has the commands."""
    hosts = {key: cluster.text(key) for key in ("job.submit_host", "login.host")}
    for key, given in hosts.items():
        host, has_port, port = given.rpartition("@")[2].partition(":")
        is_port = re.fullmatch("[1-9][0-9]{0,4}", port) and int(port) < 2**16
        if DESTINATION.fullmatch(host) and (is_port or not has_port):
            if "@" in given:
                cluster.note(key, "the user is left out. Everyone logs in as themselves.")
            if hosts["login.host"] not in ("", given):
                cluster.note("login.host", f"Jobdeck uses one host, the submit host {host}.")
            return {"host": host, "port": int(port or 0)}
        if given:
            cluster.note(key, f"“{given}” is not a host's name, and is left out.")
    cluster.note(
        "login.host",
        "there is none, so host is localhost, where OnDemand ran the commands. "
        "Set it to a login node.",
    )
    return {"host": "localhost"}


def _directory(cluster: Description, key: str, path: str) -> str:
    if path and (not path.startswith("/") or ":" in path):
        cluster.note(key, f"“{path}” is not a directory's full path, so the login's PATH is used.")
        return ""
    return path.rstrip("/")


def _add_moab(cluster: Description, table: dict[str, Any], env: dict[str, str]) -> None:
    if cluster.peek("custom.moab.acls"):
        cluster.note("custom.moab", "only some groups could ask Moab, so Torque alone is used.")
        return
    table["scheduler"] = "moab"
    if directory := _directory(cluster, "custom.moab.bin", cluster.text("custom.moab.bin")):
        # Moab's directory alone is not enough, because Torque's commands are needed too.
        table["bin"] = ":".join(dict.fromkeys([table["bin"] or "/usr/bin", directory]))
    elif table["bin"]:
        table["bin"] += ":/usr/bin"
    if home := cluster.text("custom.moab.homedir"):
        env["MOABHOMEDIR"] = home
