"""The data directory of each version opens whole in this one. See make_stored_data.py."""

import json
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest
from django.utils.html import strip_tags

from tests.faults.make_stored_data import DATABASES, RECORDINGS, ROOT, TOKEN, portal_in
from tests.support.pages.http_clients import signed_in_to_portal
from tests.support.portals.personal import Api
from tests.support.session.requirements import need_test_users
from tests.support.waiting import wait_for


def as_far_as(known, now):
    """`now` without the fields that later versions have added."""
    if isinstance(known, dict) and isinstance(now, dict):
        return {key: as_far_as(known[key], now[key]) for key in known if key in now}
    if isinstance(known, list) and isinstance(now, list) and len(known) == len(now):
        return list(map(as_far_as, known, now))
    return now


def start_on(recording, tmp_path, request):
    """A portal with that recording for its data, and a function that reads the recording."""

    def recorded(name):
        return (recording / name).read_text().replace(ROOT, str(tmp_path))

    need_test_users()  # it was recorded as root, under a host name that only root can set
    portal = portal_in(tmp_path)
    for name, file in DATABASES.items():
        (portal.data / file).parent.mkdir(parents=True, exist_ok=True)
        with closing(sqlite3.connect(portal.data / file)) as database:
            database.executescript(recorded(name))
    for name, text in json.loads(recorded("files.json")).items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    request.addfinalizer(portal.start().close)
    return portal, recorded


@pytest.mark.parametrize("version", sorted(each.name for each in RECORDINGS.iterdir()))
def test_data_of_an_earlier_version_opens_whole(tmp_path, request, version):
    portal, recorded = start_on(RECORDINGS / version, tmp_path, request)

    with Api(portal.address, TOKEN) as api, signed_in_to_portal(portal) as pages:
        answers = json.loads(recorded("answers.json"))
        if version == "0.2.0":  # It listed no tasks for an array that is not a sweep.
            assert answers.pop("jobs/3/tasks")["count"] == 0
            states = [each["state"] for each in api.call("GET", "jobs/3/tasks")["items"]]
            assert states == ["completed", "failed", "completed"]
        for route, known in answers.items():
            assert as_far_as(known, api.call("GET", route)) == known, route
        for route, known in json.loads(recorded("usage.json")).items():
            # Samples are merged as they age.
            (then,), (now,) = known["nodes"], api.call("GET", route)["nodes"]
            assert now["name"] == then["name"]
            peak = max(filter(None, then["memory_bytes"]))
            assert max(filter(None, now["memory_bytes"])) == pytest.approx(peak, rel=0.5)

        def read(address):
            return pages.get(address).raise_for_status().text

        jobs = {job["name"]: job for job in answers["jobs"]["items"]}
        for job in jobs.values():
            assert f"/jobs/{job['id']}/" in read("/jobs/")
            runs = [f"runs/{run['number']}/" for run in job["runs"]]
            for page in ("", "options/", "files/", "output/", "usage/", *runs):
                read(f"/jobs/{job['id']}/{page}")
        for entry in answers["history?fold=true"]["items"]:
            assert entry["name"] in read(f"/active/local/{entry['id']}/")
        assert "echo first" in strip_tags(read(f"/jobs/{jobs['Run twice']['id']}/runs/1/"))
        if sweep := jobs.get("Reaction rates"):
            assert 'value="300, 350"' in read(f"/jobs/{sweep['id']}/values/")
        assert "Held" in read("/active/")
        assert "Oakley" in read("/logins/")
        for page in ("/history/", "/clusters/local/", "/actions/1/", "/tokens/"):
            read(page)

        # And it goes on from there.
        api.call("POST", f"queue/local/{jobs['Held']['scheduler_id']}/release")
        released = api.wait_for_state(jobs["Held"], "completed")
        wait_for(lambda: api.output(released) == "released\n")
        api.call("DELETE", f"jobs/{jobs['Array']['id']}", params={"files": True})
        assert not Path(jobs["Array"]["directory"]).exists()


def test_sweeps_and_reruns_of_0_2_0_open_with_every_task(tmp_path, request):
    """That version recorded four jobs, each of which it had run twice.

    “Rerun” had a shared value changed before its failed task ran again, “In parts” ran 1-2 and then
    3-4, “Held rerun” is still in the queue, and both runs of “One log” wrote to out.txt.
    """
    portal, _ = start_on(RECORDINGS.with_name("stored_sweeps") / "0.2.0", tmp_path, request)
    with Api(portal.address, TOKEN) as api, signed_in_to_portal(portal) as pages:
        jobs = {job["name"]: job for job in api.call("GET", "jobs")["items"]}

        def tasks(name, *keys):
            found = api.call("GET", f"jobs/{jobs[name]['id']}/tasks")["items"]
            return [tuple(each[key] for key in keys) for each in found]

        assert {name: job["state"] for name, job in jobs.items()} == {
            "Rerun": "completed",
            "In parts": "failed",
            "Held rerun": "held",
            "One log": "completed",
        }
        assert tasks("Rerun", "run", "values", "last_line") == [
            (1, {"size": "1", "method": "fast"}, "fast 1"),
            (2, {"size": "2", "method": "exact"}, "exact 2"),
            (1, {"size": "3", "method": "fast"}, "fast 3"),
        ]
        assert tasks("In parts", "run", "last_line") == [
            (1, "fast 1"),
            (1, "bad 2"),
            (2, "fast 3"),
            (2, "fast 4"),
        ]
        first, second = (
            api.call("GET", f"queue/local/{run['scheduler_id']}/output")
            for run in jobs["One log"]["runs"]
        )
        assert (first["text"], "overwritten" in first["problem"], second["text"]) == (
            "",
            True,
            "second\n",
        )
        assert "1 of its 4 tasks" in " ".join(
            pages.get(f"/jobs/{jobs['In parts']['id']}/unfinished/").text.split()
        )

        api.call("POST", f"jobs/{jobs['In parts']['id']}/submit", params={"only_failed": True})
        api.call("POST", f"queue/local/{jobs['Held rerun']['scheduler_id']}/release")
        for name in ("In parts", "Held rerun"):
            api.wait_for_state(jobs[name], "completed")
        assert tasks("In parts", "run") == [(1,), (3,), (2,), (2,)]
        assert tasks("Held rerun", "run", "last_line") == [
            (1, "fast 1"),
            (1, "fast 2"),
            (2, "fast 3"),
        ]
