"""From the poll that saw a change until a page shows it, and from a write until a log shows it.

Run as root: pytest -s tests/benchmarks/change_on_screen.py

A waiting job is held with `scontrol`. `squeue` is wrapped, so that the clock starts when the first
listing with the hold has been printed. It stops at the first frame in which Chromium has the hold.
"""

import statistics
import tempfile
import time
from pathlib import Path

import pytest
from playwright.sync_api import expect

from tests.support.portals.personal import slurm_config
from tests.support.portals.site import site_cluster
from tests.support.servers.sshd import PASSWORDS
from tests.support.session.requirements import need_program
from tests.support.waiting import wait_for

REPEATS = 10
TARGET_SECONDS = 0.3
COMMANDS = ("sacct", "sacctmgr", "sbatch", "scancel", "scontrol", "sdiag", "sinfo", "sprio")
SQUEUE = """#!/bin/bash
listing=$({program} "$@" && echo .) || exit
if [[ $* == *--states=all* && $* != *--jobs* && $listing == *JobHeld* ]]; then
    echo "$EPOCHREALTIME" >> {seen}
fi
printf %s "${{listing%.}}"
"""
NOTE_WHEN_HEARD = "document.addEventListener('changed', () => (window.hears = true))"
NOTE_WHEN_SHOWN = """([selector, text]) => {
    const look = () => {
        const elements = [...document.querySelectorAll(selector)];
        if (elements.some((each) => each.textContent.includes(text))) window.shownAt = Date.now();
        else requestAnimationFrame(look);
    };
    window.shownAt = null;
    look();
}"""


@pytest.fixture(scope="module")
def programs():
    """Slurm's commands in a directory that every user can read."""
    with tempfile.TemporaryDirectory() as name:
        directory = Path(name)
        for command in (*COMMANDS, "sshare", "sstat"):
            (directory / command).symlink_to(need_program(command))
        script = SQUEUE.format(program=need_program("squeue"), seen=directory / "seen")
        for file, text, mode in (("squeue", script, 0o755), ("seen", "", 0o666)):
            (directory / file).write_text(text)
            (directory / file).chmod(mode)
        directory.chmod(0o755)
        yield directory


@pytest.fixture(params=["personal", "site"])
def portal(request, programs, slurm, open_page):
    """The portal's address, its API and a signed-in page."""
    setting = f'bin = "{programs}"\n'
    if request.param == "personal":
        config = f"{slurm_config(slurm)}\n{setting}"
        personal = request.getfixturevalue("start_portal")(config=config)
        return personal.address, personal.api, open_page(personal.link)
    site = request.getfixturevalue("start_site")(
        asks="password", clusters=lambda sshd: site_cluster(sshd, slurm, extra=setting)
    )
    page = open_page(site.address, ignore_https_errors=True)
    page.get_by_label("User name").fill("ada")
    page.get_by_label("Password").fill(PASSWORDS["ada"])
    page.get_by_role("button", name="Sign in").click()
    expect(page.get_by_role("banner")).to_contain_text("ada")
    return site.address, site.api("ada"), page


def shown_at(page):
    return page.wait_for_function("() => shownAt").json_value() / 1000


def report(what, seconds):
    median, longest = 1000 * statistics.median(seconds), 1000 * max(seconds)
    print(f"\n{what}, {len(seconds)} times: median {median:.0f} ms, max {longest:.0f} ms")


def test_change_is_on_screen_within_300_ms_of_its_poll(portal, programs, slurm):
    address, api, page = portal
    page.add_init_script(NOTE_WHEN_HEARD)
    job = api.new_job("#SBATCH --begin=now+1day\ntrue", cluster="oakley")
    api.call("POST", f"jobs/{job['id']}/submit")
    scheduler_id = api.wait_for_state(job, "queued", "blocked")["scheduler_id"]
    views = {
        "My Jobs": ("jobs/", f"#job-{job['id']}"),
        "A job's page": (f"jobs/{job['id']}/", "#job-state"),
        "Active Jobs": ("active/", "td.column-state"),
    }
    slowest = 0
    for title, (path, selector) in views.items():
        seconds = []
        for _ in range(REPEATS):
            page.goto(f"{address}/{path}")
            page.wait_for_function("() => window.hears")
            page.evaluate(NOTE_WHEN_SHOWN, [selector, "Held"])
            (programs / "seen").write_text("")
            slurm.run("root", "scontrol", "uhold", scheduler_id)
            seconds.append(shown_at(page) - float((programs / "seen").read_text().split()[0]))
            slurm.run("root", "scontrol", "release", scheduler_id)
            api.wait_for_state(job, "queued", "blocked")
        report(title, seconds)
        slowest = max(slowest, *seconds)
    slurm.cancel_all()

    job = api.new_job("echo started; sleep 900", cluster="oakley")
    api.call("POST", f"jobs/{job['id']}/submit")
    job = api.wait_for_state(job, "running")
    wait_for(lambda: "started" in api.output(job))
    seconds = []
    for number in range(REPEATS):
        page.goto(f"{address}/jobs/{job['id']}/output/")
        # The log is watched from the first request that the page makes with its socket open.
        page.wait_for_selector(".log [data-live='3']", state="attached")
        page.evaluate(NOTE_WHEN_SHOWN, [".log", f"line {number}"])
        with Path(job["directory"], f"slurm-{job['scheduler_id']}.out").open("a") as log:
            log.write(f"line {number}\n")
        written_at = time.time()
        seconds.append(shown_at(page) - written_at)
    report("A line of output", seconds)
    assert slowest < TARGET_SECONDS
