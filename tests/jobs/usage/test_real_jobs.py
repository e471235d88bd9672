"""Real jobs of known size run through a portal, and their charts match what they really used."""

import shutil
from pathlib import Path
from types import SimpleNamespace

import psutil
import pytest
from django.core.cache import cache
from playwright.sync_api import expect

from tests.jobs.active.scripted import CONFIG
from tests.support.portals.personal import LOCAL_CONFIG, slurm_config
from tests.support.schedulers.measured_job import THREE_BUSY_NODES, THREE_NODES, MeasuredJob
from tests.support.waiting import wait_for


def usage_of(api, cluster, scheduler_id):
    response = api.get(f"queue/{cluster}/{scheduler_id}/usage")
    return response.json() if response.is_success else {"nodes": [], "total": None}


def samples_in(node):
    """Return a node's points as samples, each of which covers the time since the one before."""
    values = (node[name][1:] for name in ("time", "cpu_cores", "memory_bytes"))
    return [
        SimpleNamespace(at=at, seconds=at - before, cpu_cores=cores, memory_bytes=memory)
        for before, at, cores, memory in zip(node["time"], *values, strict=False)
        if at > before and node["scope"] == "job"
    ]


def assert_matches_within_15_percent(job, read_nodes, count, seconds=12):
    def measured():
        nodes = {each["name"]: job.steady(samples_in(each), each["name"]) for each in read_nodes()}
        is_enough = all(job.is_measured(nodes[name], name, seconds) for name in nodes)
        return len(nodes) == count and is_enough and nodes

    job.wait_until_steady()
    for name, samples in wait_for(measured, timeout=180).items():
        job.assert_matches(samples, name)


def submit_measured(api, **sizes):
    made = api.new_job()
    job = MeasuredJob(Path(made["directory"]), **sizes)
    api.call("PUT", f"jobs/{made['id']}/files/job.sh", content=job.script)
    api.call("POST", f"jobs/{made['id']}/submit")
    return job, api.wait_for_state(made, "running")


@pytest.mark.long
def test_on_the_built_in_queue_also_while_the_portal_is_stopped(start_portal):
    portal = start_portal(config=LOCAL_CONFIG)
    job, made = submit_measured(portal.api)
    job.wait_until_steady()
    portal.stop()
    stopped = job.span()[1]
    wait_for(lambda: job.span()[1] > stopped + 20)
    job.release()

    portal.start()
    portal.api.wait_for_state(made, "completed")
    assert_matches_within_15_percent(
        job, lambda: usage_of(portal.api, "local", made["scheduler_id"])["nodes"], 1
    )


@pytest.mark.parametrize("source", ["srun", "scheduler"])
@pytest.mark.long
def test_on_three_nodes_without_logging_in_to_them(start_portal, slurm_with_own_ids, source):
    table = f'usage = {{ source = "{source}", seconds = 3 }}'
    portal = start_portal(config=slurm_config(slurm_with_own_ids) + table)
    job, made = submit_measured(portal.api, sizes=THREE_BUSY_NODES)

    def nodes():
        found = usage_of(portal.api, "oakley", made["scheduler_id"])
        return found["nodes"] if source == "srun" else list(filter(None, [found["total"]]))

    assert_matches_within_15_percent(job, nodes, 3 if source == "srun" else 1)
    job.release()
    assert portal.api.wait_for_state(made, "completed")["exit_code"] == 0


def test_prometheus_gives_the_past_of_a_job_that_jobdeck_never_sampled(oakley, prometheus):
    def use(url):
        table = f'usage = {{ source = "prometheus", prometheus_url = "{url}" }}'
        oakley.jobdeck.configure(CONFIG.replace("[clusters.ruby]", f"{table}\n[clusters.ruby]"))

    use(prometheus.url)
    entry = oakley.job(7, "node[01-02]", start=1)
    wait_for(lambda: any(oakley.usage(7)["node01"]["cpu_cores"]), timeout=120)
    first, second = oakley.usage(7).values()
    assert first["scope"] == "node"
    assert 2**26 < next(filter(None, first["memory_bytes"])) < psutil.virtual_memory().total
    assert set(second["memory_bytes"]) == {None}
    node_page = "/clusters/oakley/nodes/node01/?range=hour"
    wait_for(lambda: "Load whole node" in oakley.jobdeck.read(node_page))

    cache.clear()
    use(f"{prometheus.url}/nosuch")
    assert "Prometheus" in oakley.usage_text(entry)


# Last, since this module cannot use the database once it has used Playwright.
def test_on_three_nodes_from_a_shell_with_nothing_set_up(
    client_machine, slurm_with_own_ids, compute_nodes, open_page
):
    home = client_machine.login_node("oakley").home("ada")
    with (home / ".bash_profile").open("a") as profile:
        profile.write(compute_nodes.profile)
    job = MeasuredJob(home, THREE_NODES)
    (home / "job.sh").write_text(job.script)
    shutil.chown(home / "job.sh", "ada")
    portal = client_machine.serve("--ssh", "oakley")
    job_id = client_machine.slurm.sbatch("ada", f"--chdir={home}", home / "job.sh")
    page = open_page(portal.link)
    page.get_by_role("link", name="Active Jobs").click()
    page.get_by_label(f"Details of job {job_id}").click()

    assert_matches_within_15_percent(
        job, lambda: usage_of(portal.api, "oakley", job_id)["nodes"], 3, seconds=40
    )
    for node in THREE_NODES:
        expect(page.get_by_role("button", name=f"Enlarge CPU on {node}")).to_contain_text(
            "this job"
        )
