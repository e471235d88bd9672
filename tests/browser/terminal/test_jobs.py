"""Terminals in jobs, on real Slurm, Grid Engine and HTCondor."""

import re

import pytest
from playwright.sync_api import expect

from tests.support.browser.terminal_page import TerminalPage
from tests.support.waiting import wait_for

JOB_ID = {
    "Oakley": "$SLURM_JOB_ID",
    "Rocks": "$JOB_ID",
    "OSPool": "$(grep -Po '^ClusterId = \\K.*' $_CONDOR_JOB_AD)",
}


@pytest.fixture(scope="module")
def clusters(slurm, gridengine, htcondor):
    return {"Oakley": slurm, "Rocks": gridengine, "OSPool": htcondor}


@pytest.fixture(scope="module")
def poll_seconds():
    return 3


def in_queue(portal, cluster):
    return portal.api.call("GET", "queue", params={"cluster": cluster.lower()})["items"]


def start_interactive_job(terminal, cluster, **fields):
    page, count = terminal.page, terminal.tabs.count()
    if count:
        page.get_by_label("New terminal").click()
    page.get_by_role("button", name="Interactive job…").click()
    page.get_by_label("Cluster").select_option(label=cluster)
    expect(page.locator("#interactive-cluster option[selected]")).to_have_text(cluster)
    expect(page.locator("dialog .htmx-request")).to_have_count(0)
    for name, value in fields.items():
        page.locator(f"dialog [name={name}]").evaluate(
            "(field, value) => field.value = value", value
        )
    page.get_by_role("button", name="Start").click()
    expect(terminal.tabs).to_have_count(count + 1)
    expect(terminal.tabs.last.get_by_role("link")).to_have_attribute("aria-current", "page")
    expect(terminal.screen.locator("textarea")).to_be_focused()


def test_one_click_opens_a_shell_or_top_in_a_running_job(portal, visit):
    job = portal.api.new_job("#SBATCH -w node02 --time=30\nsleep 654", cluster="oakley")
    portal.api.call("POST", f"jobs/{job['id']}/submit")
    job = portal.api.wait_for_state(job, "running")
    page = visit(f"jobs/{job['id']}/")

    page.get_by_role("button", name="Shell on its node").click()

    terminal = TerminalPage(page).wait_for()
    seen = terminal.ask("$USER $SLURM_JOB_ID $SLURMD_NODENAME")
    assert seen == f"ada {job['scheduler_id']} node02"
    expect(terminal.tab).to_have_text(
        re.compile(rf"job {job['scheduler_id']}: node02\s+2\dm.* left")
    )
    terminal.close()

    page.goto(f"{portal.address}/active/oakley/{job['scheduler_id']}/")
    page.get_by_role("button", name="top", exact=True).click()
    terminal.shows("sleep")
    assert portal.api.call("GET", f"jobs/{job['id']}")["state"] == "running"
    portal.api.call("POST", f"jobs/{job['id']}/stop")
    expect(page.locator("#terminal-ended")).to_be_visible()
    portal.api.wait_for_state(job, "cancelled")


def test_interactive_jobs_say_why_they_wait_give_shells_and_end(portal, slurm, visit):
    """The jobs are started together, since a page and its portal cost CPU time while they wait."""
    blocker = slurm.sbatch("ben", "--exclusive", "-w", "node01", "--wrap=sleep 600")
    terminal = TerminalPage(visit("terminal/"))
    page = terminal.page
    for cluster in JOB_ID:
        start_interactive_job(terminal, cluster, memory="100M")
    start_interactive_job(terminal, "Oakley", arguments="-w node01")

    expect(page.locator("#terminal-waiting")).to_contain_text("are in use.")
    slurm.run("ben", "scancel", blocker)
    expect(terminal.tab).to_contain_text(re.compile(r"node01\s+59m.* left"))
    expect(page.locator("#terminal-waiting")).to_have_count(0)
    terminal.shows(re.compile(r"ada@\S+\$"))
    terminal.run("scontrol update job=$SLURM_JOB_ID name=mine; exit")
    expect(page.locator("#terminal-ended")).to_contain_text("Completed")
    page.get_by_role("button", name="Close this tab").click()
    expect(terminal.tabs).to_have_count(len(JOB_ID))

    # Closing a tab shows the newest of the others.
    for cluster in reversed(JOB_ID):
        expect(terminal.tab).to_contain_text(re.compile(r"job [\d.]+: "))
        terminal.shows(re.compile(r"ada@\S+\$"))
        [entry] = in_queue(portal, cluster)
        assert terminal.ask(f"$USER {JOB_ID[cluster]}") == f"ada {entry['id'].partition('.')[0]}"
        terminal.close()
    wait_for(lambda: not any(in_queue(portal, cluster) for cluster in JOB_ID))
