"""The data directory of each version opens whole in this one. See make_stored_data.py."""

import json
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest
from django.utils.html import strip_tags

from tests.faults.make_stored_data import DATABASES, RECORDINGS, ROOT, TOKEN, portal_in
from tests.support.needs import need_test_users
from tests.support.portal import Api
from tests.support.visitors import visitor_of
from tests.support.waiting import wait_for


def as_far_as(known, now):
    """`now` without the fields that later versions have added."""
    if isinstance(known, dict) and isinstance(now, dict):
        return {key: as_far_as(known[key], now[key]) for key in known if key in now}
    if isinstance(known, list) and isinstance(now, list) and len(known) == len(now):
        return list(map(as_far_as, known, now))
    return now


@pytest.mark.parametrize("version", sorted(each.name for each in RECORDINGS.iterdir()))
def test_data_of_an_earlier_version_opens_whole(tmp_path, request, version):
    def recorded(name):
        return (RECORDINGS / version / name).read_text().replace(ROOT, str(tmp_path))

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

    with Api(portal.address, TOKEN) as api, visitor_of(portal) as pages:
        answers = json.loads(recorded("answers.json"))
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
