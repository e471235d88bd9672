"""One portal over real Slurm, Grid Engine and HTCondor, as ada, over SSH."""

from pathlib import Path

import pytest
from playwright.sync_api import expect

from tests.support.browser.chromium import type_script
from tests.support.portals.client_machine import ClientMachine

CLUSTERS = {"slurm": "Oakley", "gridengine": "Rocks", "htcondor": "OSPool"}
SUBMIT_FILE = """executable = hello.sh
arguments = $(Process)

log = hello_$(Cluster)_$(Process).log
error = hello_$(Cluster)_$(Process).err
output = hello_$(Cluster)_$(Process).out

+JobDurationCategory = "Medium"
requirements = (OSGVO_OS_STRING == "RHEL 9")

request_cpus = 1
request_memory = 64MB
request_disk = 100MB

queue 3
"""
PROGRAM = """#!/bin/bash
echo "Hello from process $1"
until [ "$1" = 0 -o -e released ]; do sleep 0.1; done
"""
DOUBLER = "import sys\nprint(sys.argv[1] * 2)\n"
FAILS_ON_TWO = f"{DOUBLER}assert sys.argv[1] != '2'\n"


@pytest.fixture(scope="module")
def clusters(slurm, gridengine, htcondor):
    return {"slurm": slurm, "gridengine": gridengine, "htcondor": htcondor}


@pytest.fixture(scope="module")
def portal(clusters, tmp_path_factory):
    tables = [
        f'{each.config(name, CLUSTERS[name], poll_seconds=3)}host = "login"\n'
        "usage = { seconds = 20 }\n"
        for name, each in clusters.items()
    ]
    with ClientMachine(tmp_path_factory.mktemp("client"), clusters["slurm"]) as client_machine:
        for cluster in clusters.values():
            cluster.cancel_all()
            client_machine.callback(cluster.cancel_all)
        client_machine.login_node("login")
        yield client_machine.serve(config="".join(tables))


def new_job(visit, title, name):
    page = visit("jobs/new/")
    page.get_by_label("Cluster").select_option(label=title)
    expect(page.locator("#new-cluster option[selected]")).to_have_text(title)
    expect(page.locator("[aria-busy]")).to_have_count(0)  # it may have been the default already
    page.get_by_label("Name").fill(name)
    page.get_by_role("button", name="Create New Job").click()
    expect(page.locator("#job-state")).to_contain_text(f"for {title}")
    return page


def test_template_completes_on_each(visit):
    pages = [new_job(visit, title, f"Hello on {title}") for title in CLUSTERS.values()]
    for page in pages:
        page.get_by_role("button", name="Submit").click()
    for page in pages:
        expect(page.locator("#job-state")).to_contain_text("Completed")
        expect(page.locator("#pane-output")).to_contain_text("Step 5 of 5")
        page.locator("#job-place a").click()
        expect(page.locator("#entry-details")).to_contain_text("Exit code0")
        page.locator("#attributes summary").click()
        expect(page.locator("#attributes")).to_contain_text("ada")
    expect(page.locator("#resources")).to_contain_text("Memory")


def test_sweep_runs_on_each_and_its_failed_tasks_run_again(portal):
    api = portal.api
    values = {"script": "a.py", "arguments": ["1", "2", "3"]}
    jobs = [api.new_job(template="your-python", cluster=name, values=values) for name in CLUSTERS]

    def run_all(query, expected):
        for job in jobs:
            api.call("POST", f"jobs/{job['id']}/submit{query}")
        for job in jobs:
            api.wait_for_state(job, "completed", "failed")
            tasks = api.call("GET", f"jobs/{job['id']}/tasks")["items"]
            assert [(x["state"], x["run"], x["last_line"]) for x in tasks] == expected, job

    for job in jobs:
        api.call("PUT", f"jobs/{job['id']}/files/a.py", content=FAILS_ON_TWO)
        options = {"memory_bytes": 2**27, "array": "2-3"}
        api.call("PATCH", f"jobs/{job['id']}", json={"options": options})
    draft, last = ("draft", None, ""), ("completed", 1, "33")
    run_all("", [draft, ("failed", 1, "AssertionError"), last])
    for job in jobs:
        api.call("PUT", f"jobs/{job['id']}/files/a.py", content=DOUBLER)
    run_all("?only_failed=true", [draft, ("completed", 2, "22"), last])
    run_all("?only_unfinished=true", [("completed", 3, "11"), ("completed", 2, "22"), last])


def test_jobs_are_listed_together_and_each_can_be_stopped(portal, clusters, visit):
    pages = []
    for name in CLUSTERS:
        job = portal.api.new_job("sleep 600", cluster=name, name=f"long-{name}")
        pages.append(visit(f"jobs/{job['id']}/"))
        pages[-1].get_by_role("button", name="Submit").click()
    for user in ("ben", "cy"):
        clusters["gridengine"].qsub(user, "sleep 600", "-N", f"by-{user}", "-h")
        clusters["htcondor"].run(
            *(user, "condor_submit", "executable=/bin/true", "hold=true"),
            *("-batch-name", f"by-{user}", "-queue", "1"),
        )

    queue = visit("active/?state=running&sort=cluster")
    expect(queue.locator("td.column-cluster")).to_have_text(["Rocks", "OSPool", "Oakley"])
    queue.goto(f"{portal.address}/active/?scope=group&state=held")
    expect(queue.locator("td.column-name")).to_have_text(["by-ben", "by-ben"])

    for page in pages:
        page.get_by_role("button", name="Stop").click()
        page.get_by_role("button", name="Stop job").click()
    for page in pages:
        expect(page.locator("#job-state")).to_contain_text("Cancelled")


def test_submit_file_is_one_batch_with_three_outputs(portal, visit):
    page = new_job(visit, "OSPool", "three")
    directory = Path(page.locator("#job-facts code").inner_text())
    job_id = page.url.split("/")[-2]
    portal.api.call("PUT", f"jobs/{job_id}/files/hello.sh", content=PROGRAM.replace("\n", "\r\n"))
    page.get_by_role("link", name="Edit Files").click()
    type_script(page, SUBMIT_FILE)
    page.keyboard.press("Control+s")
    expect(page.locator("#save-state")).to_have_text("Saved")
    page.get_by_role("button", name="Submit").click()

    queue = visit("active/?q=three")
    expect(queue.locator("td.column-state")).to_contain_text(["1 of 3 done, 2 running"])
    expect(queue.locator("td.column-name")).to_have_text(["three"])
    queue.locator("td.column-id a").click()
    (directory / "released").touch()
    expect(queue.locator("#entry-heading")).to_contain_text("3 of 3 done")
    expect(queue.locator("#entry-tasks tbody .state")).to_have_text(["Completed"] * 3)

    expect(page.locator("#job-state")).to_contain_text("3 of 3 done")
    expect(page.locator("#run-notice")).to_contain_text("hello.sh had Windows line ends")
    page.get_by_role("link", name="Output", exact=True).click()
    for process in range(3):
        page.get_by_label("Output file").select_option(index=process)
        expect(page.locator("#pane-output .log")).to_contain_text(f"Hello from process {process}")


def test_output_that_is_still_on_the_node_is_shown(portal, visit):
    options = {"arguments": ["-append", "should_transfer_files=YES"]}
    job = portal.api.new_job("echo early; sleep 600", cluster="htcondor")
    portal.api.call("PATCH", f"jobs/{job['id']}", json={"options": options})
    portal.api.call("POST", f"jobs/{job['id']}/submit")
    expect(visit(f"jobs/{job['id']}/output/").locator("#spool-output")).to_contain_text("early")


def test_grid_engines_runs_append_to_one_log_and_each_shows_its_part(portal):
    api = portal.api
    job = api.new_job('#$ -o out.txt -j y\nprintf "<%s>" "$@"', cluster="gridengine")
    ids = []
    for arguments in (["first", "two words"], ["$(id)"]):
        api.call("PATCH", f"jobs/{job['id']}", json={"options": {"script_arguments": arguments}})
        ids.append(api.run(job)["scheduler_id"])
    texts = [api.call("GET", f"queue/gridengine/{each}/output")["text"] for each in ids]
    assert texts == ["<first><two words>", "<$(id)>"]


def test_moved_job_carries_its_directives(portal, visit):
    script = "#SBATCH --time=90 --mem=300M --mail-type=END\necho $SLURM_JOB_ID"
    job = portal.api.new_job(script, cluster="slurm")
    page = visit(f"jobs/{job['id']}/options/")
    page.get_by_label("Cluster").select_option(label="Rocks")
    notice = page.locator("#foreign")
    expect(notice).to_contain_text("Rocks will ignore these #SBATCH directives.")
    expect(notice).to_contain_text("--mail-type=END cannot be carried over")
    expect(notice).to_contain_text("does not set $SLURM_JOB_ID")

    page.get_by_role("button", name="Carry their values").click()
    expect(page.get_by_label("Time limit")).to_have_value("1h 30m")
    expect(page.get_by_label("Memory")).to_have_value("300 MiB")
    expect(notice).to_contain_text("--time=90 is set in Job Options")
    page.get_by_role("button", name="Save options").click()
    expect(page.get_by_text("The options were saved.")).to_be_visible()

    done = portal.api.run(job)
    entry = portal.api.call("GET", f"queue/gridengine/{done['scheduler_id']}")
    assert (entry["state"], entry["time_limit_seconds"]) == ("completed", 5400)


@pytest.mark.parametrize("cluster", ["gridengine", "htcondor"])
@pytest.mark.long
def test_other_templates_run(portal, cluster):
    jobs = [portal.api.new_job(template=name, cluster=cluster) for name in ("python", "array")]
    for job in jobs:
        portal.api.call("POST", f"jobs/{job['id']}/submit")
    python, array = (portal.api.wait_for_state(job, "completed", "failed") for job in jobs)

    assert (python["state"], array["state"]) == ("completed", "completed")
    assert list(Path(python["directory"]).rglob("*.csv"))
    assert len(list(Path(array["directory"]).glob("result-*.txt"))) == 6
    batch = portal.api.call("GET", f"queue/{cluster}/{array['scheduler_id']}")
    assert batch["task_counts"] == {"completed": 6}
