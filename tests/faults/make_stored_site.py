"""Records the PostgreSQL database of a site of this version, which later ones must open whole.

As root: pytest tests/faults/make_stored_site.py

Run it for each release. A recording of a released version is never changed or removed.
"""

import hashlib
import json
import re
import subprocess
from importlib.metadata import version
from pathlib import Path

import psycopg

from tests.faults.make_stored_data import PASSING, ROOT, TOKEN
from tests.support.pages.http_clients import signed_in_to_site
from tests.support.waiting import wait_for

RECORDINGS = Path(__file__).with_name("stored_sites")


def use(site):
    api = site.api("ada")

    def submit(job, state):
        api.call("POST", f"jobs/{job['id']}/submit")
        return api.wait_for_state(job, state)

    api.new_job("true", name="Müller's draft 温度")
    twice = api.new_job("echo first; exit 3", name="Run twice")
    submit(twice, "failed")
    api.call("PUT", f"jobs/{twice['id']}/files/job.sh", content="#!/bin/bash\necho second\n")
    submit(twice, "completed")
    submit(api.new_job(template="rates", values={"temperature": "300, 350"}), "completed")
    wait_for(lambda: not api.call("GET", "queue")["count"])

    signed_in_to_site(site, "ada").post("/tokens/new/", data={"name": "nightly", "days": 365})
    signed_in_to_site(site, "cy")
    site.api("ben").new_job("true", name="Of ben")
    return api


def answers_of(api):
    routes = ["jobs", "history", "history?fold=true"]
    routes += [f"jobs/{each['id']}/tasks" for each in api.call("GET", "jobs")["items"]]

    def lasting(values):
        return {key: value for key, value in values.items() if key not in PASSING}

    return {route: api.get(route).raise_for_status().json(object_hook=lasting) for route in routes}


def dump(url):
    """ada's token “nightly” gets a known secret, and her last sign-in is long ago."""
    with psycopg.connect(url) as database:
        database.execute("DELETE FROM django_session")
        database.execute("UPDATE auth_user SET last_login = '2020-01-01' WHERE username = 'ada'")
        database.execute(
            "UPDATE accounts_apitoken SET digest = %s, created_at = '2020-01-01', "
            "expires_at = '2200-01-01' WHERE name = 'nightly'",
            [hashlib.sha256(TOKEN.encode()).hexdigest()],
        )
    argv = ["pg_dump", "--inserts", "--no-owner", "--no-privileges", url]
    text = subprocess.run(argv, check=True, capture_output=True, text=True).stdout
    # What is left is plain SQL for any version of PostgreSQL.
    noise = (
        r"^(--( (Name|Data for|PostgreSQL|Dumped).*)?|\\(un)?restrict .*|SET \w+_timeout = 0;)\n+"
    )
    return re.sub(noise, "", text, flags=re.MULTILINE)


def test_record(start_site):
    site = start_site(asks="password", workers=1)
    api = use(site)
    for process in (site.beat, *site.workers):  # so that nothing changes after the answers
        process.stop()
    answers = answers_of(api)
    site.web.stop()
    homes = site.sshd.directory / "home"
    files = {
        str(file.relative_to(homes)): file.read_text()
        for file in sorted((homes / "ada/jobdeck").rglob("*"))
        if file.is_file()
    }
    recording = {"site.sql": dump(site.env["DATABASE_URL"])}
    for name, value in {"answers": answers, "files": files}.items():
        recording[f"{name}.json"] = json.dumps(value, indent=1, ensure_ascii=False) + "\n"
    folder = RECORDINGS / version("jobdeck")
    folder.mkdir(parents=True, exist_ok=True)
    for name, text in recording.items():
        text = text.replace(site.slurm.env["SLURM_CONF"], "/etc/slurm/slurm.conf")
        (folder / name).write_text(text.replace(str(homes), ROOT))
