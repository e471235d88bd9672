"""Records a data directory of this version, which every later one must open whole.

As root: python -m tests.faults.make_stored_data

Run it for each release. A recording of a released version is never changed or removed.
"""

import hashlib
import json
import re
import sqlite3
import subprocess
import sys
import tempfile
from contextlib import closing
from importlib.metadata import version
from pathlib import Path

from tests.support.paths import REPOSITORY
from tests.support.portals.migrated_database import MANAGE
from tests.support.portals.personal import LOCAL_CONFIG, Portal
from tests.support.waiting import wait_for

RECORDINGS = Path(__file__).with_name("stored_data")
DATABASES = {"portal.sql": "jobdeck.sqlite3", "queue.sql": "queues/local/queue.sqlite3"}
ROOT = "@ROOT@"  # stands for the directory that has the home and the data
TOKEN = "jobdeck_of-the-recording"
CONFIG = f"{LOCAL_CONFIG}poll_seconds = 1\n"
WITH_HOST_NAME = ["unshare", "--uts", "sh", "-c", 'hostname laptop && exec "$@"', "sh"]
WHAT_ONLY_PAGES_SAVE = """
from pathlib import Path
from jobs.clusters.models import SavedCluster
from jobs.composer.job_templates import template_sources
from portal.accounts.sign_in.link import personal_user
SavedCluster.objects.create(id="oakley", title="Oakley", host="oakley", scheduler="slurm")
template = Path.home() / "jobdeck/group/ours"
template.mkdir(parents=True)
(template / "job.sh").write_text("#!/bin/bash")
template_sources.add_shared_folder(personal_user(), "local", str(template.parent))
"""
# What changes by itself is left out.
PASSING = {"polled_at", "reachable", "problem", "wait_seconds"}


def portal_in(root):
    """The saved cluster leads nowhere, and nothing is forgotten for its age."""
    env = {"JOBDECK_HISTORY_DAYS": "36500", "JOBDECK_USAGE_DAYS": "36500", "PATH": "/usr/bin:/bin"}
    portal = Portal(root, config=CONFIG, env=env, wrapper=WITH_HOST_NAME)
    (portal.home / ".ssh").mkdir()
    (portal.home / ".ssh/config").write_text("Host *\n ProxyCommand false\n")
    return portal


def use(api):
    def submit(job, *states, **params):
        api.call("POST", f"jobs/{job['id']}/submit", params=params)
        return api.wait_for_state(job, *states)

    def change(job, **changes):
        api.call("PATCH", f"jobs/{job['id']}", json=changes)

    draft = api.new_job("true", name="Müller's draft 温度")
    change(draft, options={"cores": 2, "time_limit_seconds": 600, "memory_bytes": 2**30})

    twice = api.new_job("echo first; exit 3", name="Run twice")
    submit(twice, "failed")
    api.call("PUT", f"jobs/{twice['id']}/files/job.sh", content="#!/bin/bash\necho second\n")
    submit(twice, "completed")

    array = api.new_job('[ "$SLURM_ARRAY_TASK_ID" != 2 ]', name="Array")
    change(array, options={"array": "1-3"})
    submit(array, "failed")

    submit(api.new_job(template="rates", values={"temperature": "300, 350"}), "completed")

    first, second = api.new_job("true", name="First"), api.new_job("true", name="Second")
    change(second, starts_after=[{"job": first["id"]}], notifies=True)
    submit(second, "completed", chain=True)

    measured = submit(api.new_job("sleep 600", name="Measured and stopped"), "running")
    usage = f"queue/local/{measured['scheduler_id']}/usage"
    wait_for(lambda: any(len(each["time"]) > 1 for each in api.call("GET", usage)["nodes"]), 180)
    api.call("POST", "actions", json={"action": "stop", "ids": measured["scheduler_id"]})
    api.wait_for_state(measured, "cancelled")

    submit(api.new_job("#SBATCH --hold\necho released", name="Held"), "held")
    return usage


def answers_of(api):
    routes = ["jobs", "queue", "history", "history?fold=true", "clusters"]
    routes += ["actions/1", "actions/1/results", "templates?q=ours"]
    routes += [f"jobs/{each['id']}/tasks" for each in api.call("GET", "jobs")["items"]]
    entries = api.call("GET", "history?fold=true")["items"]
    routes += [f"queue/local/{each['id']}/dependencies" for each in entries]

    def lasting(values):
        return {key: value for key, value in values.items() if key not in PASSING}

    return {route: api.get(route).raise_for_status().json(object_hook=lasting) for route in routes}


def dump(file):
    def as_text(blob):
        """So that the paths in it can be replaced."""
        data = bytes.fromhex(blob[1])
        if not (data.isascii() and data.decode().isprintable()):
            return blob[0]
        return "CAST('{}' AS BLOB)".format(data.decode().replace("'", "''"))

    with closing(sqlite3.connect(file)) as database:
        (schema,) = database.execute("PRAGMA user_version").fetchone()
        lines = [*database.iterdump(), f"PRAGMA user_version = {schema};", ""]
    return re.sub(r"\bX'([0-9A-F]+)'", as_text, "\n".join(lines))


def record(root):
    portal = portal_in(root).start()
    try:
        usage = use(portal.api)
        env = portal.env | {"JOBDECK_DATA_DIR": str(portal.data)}
        subprocess.run([*MANAGE, "shell", "-v0", "-c", WHAT_ONLY_PAGES_SAVE], env=env, check=True)
        answers, curves = answers_of(portal.api), {usage: portal.api.call("GET", usage)}
    finally:
        portal.stop()

    with closing(sqlite3.connect(portal.data / "jobdeck.sqlite3")) as database, database:
        database.execute("DELETE FROM django_session")
        database.execute("DELETE FROM portal_databaseidentity")  # or it would count as restored
        database.execute("UPDATE auth_user SET password = '!'")
        digest = hashlib.sha256(TOKEN.encode()).hexdigest()
        database.execute(
            "UPDATE accounts_apitoken SET digest = ?, expires_at = '2200-01-01 00:00:00'", [digest]
        )
    with closing(sqlite3.connect(portal.data / DATABASES["queue.sql"])) as database, database:
        database.execute("UPDATE queue SET identity = ''")
    files = {
        str(file.relative_to(root)): file.read_text()
        for file in sorted((portal.home / "jobdeck").rglob("*"))
        if file.is_file()
    }
    recording = {name: dump(portal.data / file) for name, file in DATABASES.items()}
    for name, value in {"answers": answers, "usage": curves, "files": files}.items():
        recording[f"{name}.json"] = json.dumps(value, indent=1, ensure_ascii=False) + "\n"
    # A run's command names the Python that drives the built-in queue.
    stand_ins = {str(root): ROOT, sys.executable: "/usr/bin/python3", str(REPOSITORY): "/opt/app"}
    places = re.compile("|".join(map(re.escape, stand_ins)))
    return {
        name: places.sub(lambda found: stand_ins[found[0]], text)
        for name, text in recording.items()
    }


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        texts = record(Path(scratch))
    folder = RECORDINGS / version("jobdeck")
    folder.mkdir(parents=True, exist_ok=True)
    for file_name, content in texts.items():
        (folder / file_name).write_text(content)
    print(f"Recorded in {folder}.")
