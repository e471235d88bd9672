"""Listing, searching and measuring anywhere on a cluster, and a site's places and roots."""

import grp
import os
import re

import pytest
from django.core.exceptions import ImproperlyConfigured

from jobs.clusters.config import registry
from scheduler.file_agent import client
from scheduler.transports.local import LocalTransport
from tests.support.pages.files import batch_of, contents, make
from tests.support.portals.personal import LOCAL_CONFIG


def names(files, path, **query):
    page = files.portal.htmx.get(files.address(path, **query)).text
    return re.findall('aria-label="Rename ([^"]*)"', page)


def test_directory_is_sorted_filtered_and_searched(files, home):
    make(home, {"f10.out": b"1", "F2.out": b"123", ".secret": b"", "runs/deep/f3.out": b""})
    make(home, {"latest": "runs/deep", "broken": "gone"})
    os.utime(home / "f10.out", (0, 0))

    assert names(files, "~") == ["latest", "runs", "broken", "F2.out", "f10.out"]
    assert names(files, "~", sort="-size", q="OUT") == ["F2.out", "f10.out"]
    assert names(files, "~", sort="modified", q="f*t") == ["f10.out", "F2.out"]
    assert names(files, "runs/..", hidden=1, q="e")[1:] == [".secret", "broken"]
    assert names(files, home, below=1, q="f?.out") == ["F2.out", "runs/deep/f3.out"]
    page = files.read(home)
    assert all(each in page for each in ("→ runs/deep", "rw-r--r--", "Hidden (1)"))
    assert "does not exist" in files.read(home / "broken")
    assert "NUL character" in files.read("a\0b")


def test_api_lists_reads_ranges_and_writes(files, jobdeck, home):
    route = f"clusters/local/file?path={home}/new/data"
    jobdeck.call("PUT", route, b"0123456789")

    listed = jobdeck.call("GET", "clusters/local/directory?path=~/new")
    assert [(x["name"], x["kind"], x["size"], x["mode"]) for x in listed["items"]] == [
        ("data", "file", 10, 0o644)
    ]
    assert jobdeck.request("GET", "clusters/local/directory?path=~/gone").status_code == 404

    def get(**headers):
        response = jobdeck.api.get(f"/api/v1/{route}", headers=headers)
        return response.status_code, response.getvalue(), response.get("Content-Range")

    assert get(range="bytes=2-4") == (206, b"234", "bytes 2-4/10")
    assert get(range="bytes=7-") == get(range="bytes=-3") == get(range="bytes=7-99")
    assert get(range="bytes=10-") == (416, b"", "bytes */10")
    version = jobdeck.request("GET", route).headers["ETag"]
    assert get(range="bytes=9-", if_range=version)[1] == b"9"
    jobdeck.call("PUT", route, b"abcdefghijk")
    assert get(range="bytes=9-", if_range=version) == (200, b"abcdefghijk", None)


def test_places_favourites_completion_and_space(files, jobdeck, home, tmp_path):
    group = grp.getgrgid(os.getgid()).gr_name
    make(tmp_path, {f"project/{group}/big": bytes(range(256)) * 8192, f"project/{group}/a/b": b"1"})
    places = f'places = {{ Project = "{tmp_path}/project/$GROUP", Gone = "/gone/${{USER}}" }}'
    jobdeck.configure(f"{LOCAL_CONFIG}{places}")
    project = tmp_path / "project" / group

    assert files.read("", "places/") == f"Home Project {group}"
    for _ in range(2):
        jobdeck.htmx.post(files.address(project / "a", "favourite/"))
    assert jobdeck.browser.get(files.address("~")).text.count(f'title="{project}/a"') == 1
    assert jobdeck.htmx.get(files.address(f"{project}/", "complete/")).json() == {
        "paths": [f"{project}/a/"]
    }
    assert re.search(r"2 MiB, in 2 files. big 2 MiB 1 file a/", files.read(project, "largest/"))
    assert "free" in files.read(project, "space/")


def test_roots_confine_every_way_in(files, jobdeck, home, tmp_path):
    outside = make(tmp_path / "outside", {"kept": b"kept"})
    make(home, {"out": str(outside), "leak": f"{outside}/kept", "mine": b"mine"})
    jobdeck.configure(f'{LOCAL_CONFIG}file_roots = ["~"]')

    for path in (f"{outside}/kept", "~/out/kept", "~/leak", "~/../outside/kept"):
        assert "Files reaches only" in files.read(path)
        for route in ("raw/", "follow/"):
            assert jobdeck.htmx.get(files.address(path, route)).status_code == 422
        assert jobdeck.request("PUT", f"clusters/local/file?path={path}", b"x").status_code == 422
    for route in ("zip/", "largest/"):
        assert jobdeck.htmx.get(files.address("~/out", route)).status_code == 422
    sent = jobdeck.htmx.post(files.address("~/out", "batch/"), batch_of({"new": b""}), "text/plain")
    assert sent.status_code == files.begin_upload("~/out/new", 0).status_code == 422
    for task in (
        files.run("copy", "~/out/kept", to="~"),
        files.run("move", "~/mine", to="~/out"),
        files.run("delete", "~/out/kept"),
        files.run("delete", "~", now=True),
        files.run("archive", "~/mine", to="~/out/a.zip"),
        files.run("permissions", "~/leak", mode="777"),
    ):
        assert task["state"] == "failed"
    assert contents(outside) == {"kept": b"kept"}
    assert (home / "mine").exists()


@pytest.mark.parametrize("line", ['file_roots = ["scratch"]', 'places = { Work = "/w/$WORK" }'])
def test_mistaken_place_is_named(jobdeck, line):
    jobdeck.configure(LOCAL_CONFIG + line)

    with pytest.raises(ImproperlyConfigured, match=r"must begin with /|only the variables"):
        registry.configured()
    jobdeck.configure(LOCAL_CONFIG)


def test_login_node_without_python_says_so(files, monkeypatch):
    monkeypatch.setattr(client, "PYTHONS", ("/gone/python3",))
    monkeypatch.setattr(LocalTransport, "python", None)

    assert "Files need Python 3.6 or later" in files.read("~")


def test_script_is_submitted_where_it_is(jobdeck, home):
    make(home, {"project/run.sh": b"#!/bin/bash\npwd >where\n"})

    jobdeck.htmx.post(f"/jobs/new/from-script/?cluster=local&path={home}/project/run.sh")

    jobdeck.wait_for_state(jobdeck.user.jobs.get(name="run.sh"), "completed")
    assert (home / "project/where").read_text() == f"{home}/project\n"
