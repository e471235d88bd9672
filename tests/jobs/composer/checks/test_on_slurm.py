"""The checks agree with what real Slurm does with the same scripts."""

import re
import subprocess
from pathlib import Path

import pytest
from django.core.cache import cache

from jobs.clusters.connecting import connections
from jobs.composer.checks import dry_run_cache
from tests.support.portals.in_process import page_of, words
from tests.support.portals.personal import slurm_config
from tests.support.waiting import wait_for

CORPUS = Path(__file__).with_name("slurm_scripts.txt")
QOS = {
    "brief": "MaxWall=10",
    "strict": "MaxWall=10 Flags=DenyOnLimit",
    "small": "MaxTRESPerJob=cpu=4,mem=2G,node=2,gres/gpu=1",
    "shared": "GrpTRES=cpu=4",
    "lifted": "MaxTRESPerJob=cpu=8 Flags=PartitionTimeLimit",
    "gpus": "MinTRESPerJob=gres/gpu=1",
}
PARTITIONS = {
    "stopped": "State=DOWN",
    "draining": "State=DRAIN",
    "members": "AllowAccounts=capped MaxMemPerNode=4000",
    "ruled": "QOS=gpus",
}
FOR_EVER = re.compile(r"Partition|QOS|Assoc|MaxMemPerLimit|not permitted")


@pytest.fixture
def jobdeck(jobdeck, slurm, monkeypatch):
    jobdeck.configure(slurm_config(slurm))
    # A busy test machine must not be taken for a scheduler that does not answer.
    for name in ("PAGE", "TYPING"):
        monkeypatch.setitem(vars(getattr(dry_run_cache, name)), "wait_seconds", 25)
    return jobdeck


@pytest.fixture
def site_limits(slurm):
    def manage(*commands):
        slurm.run("root", "bash", "-c", 'sacctmgr -i <<<"$0"', "\n".join(commands))

    manage(
        *(f"add qos {name} {limits}" for name, limits in QOS.items()),
        "add account capped MaxWall=20 MaxTRESPerJob=cpu=4",
        "add user root account=capped",
        f"modify user root set qos+={','.join(QOS)}",
    )
    for name, settings in PARTITIONS.items():
        create = ("scontrol", "create", f"PartitionName={name}", "Nodes=ALL")
        slurm.run("root", *create, *settings.split())
    yield
    slurm.run("root", "scancel", "--quiet", "--user=root")
    slurm.cancel_all()
    for name in PARTITIONS:
        slurm.run("root", "scontrol", "delete", f"PartitionName={name}")
    manage(
        "delete user root account=capped", "delete account capped", f"delete qos {','.join(QOS)}"
    )


@pytest.fixture
def dry_runs(jobdeck, monkeypatch):
    """Collect the dry run commands that are sent to Slurm."""
    asked, run = [], connections.this_machine.run

    def noting(command):
        if "--test-only" in command.argv:
            asked.append(command)
        return run(command)

    monkeypatch.setattr(connections.this_machine, "run", noting)
    return asked


def corpus():
    """Return each case's line in the file, its outcome, its script, and the lines at fault."""
    for case in CORPUS.read_text().splitlines():
        if case and not case.startswith("#"):
            outcome, rest = case.split(maxsplit=1)
            parts = rest.split("; ")
            at_fault = [number for number, each in enumerate(parts, start=2) if each[0] == ">"]
            lines = [re.sub("^(?=-|hetjob)", "#SBATCH ", each.lstrip(">")) for each in parts]
            yield case, outcome, "\n".join(["#!/bin/bash", *lines, ""]), at_fault


def outcomes_on(slurm):
    rows = slurm.run("root", "squeue", "--all", "--states=all", "-h", "-o", "%i|%T|%r")
    parts = {}
    for job_id, state, reason in (row.split("|", 2) for row in rows.splitlines()):
        outcome = {"COMPLETED": "runs", "FAILED": "fails"}.get(state, f"{state} {reason}")
        if state == "PENDING" and reason in ("JobHeldUser", "BeginTime"):
            outcome = "held"
        elif state == "PENDING" and FOR_EVER.search(reason):
            outcome = "waits"
        parts.setdefault(re.match("[0-9]+", job_id)[0], set()).add(outcome)
    return {job: "waits" if "waits" in each else " ".join(each) for job, each in parts.items()}


def findings(jobdeck, job):
    return jobdeck.call("GET", f"jobs/{job.pk}/checks")["items"]


def typed(jobdeck, job, body):
    return jobdeck.htmx.post(page_of(job, "checks/"), f"#!/bin/bash\n{body}\n", "text/plain").json()


def poll_nodes(jobdeck, job):
    jobdeck.poll_until(lambda: jobdeck.call("GET", f"clusters/{job.cluster}/nodes")["count"])


def test_checks_agree_with_sbatch(jobdeck, slurm, site_limits):
    job = jobdeck.new_job()
    Path(job.directory, "there").mkdir()
    poll_nodes(jobdeck, job)
    settings = slurm.process_settings("root") | {"cwd": job.directory}
    expected, ids, disagreements = {}, {}, {}

    for case, outcome, script, at_fault in corpus():
        Path(job.directory, "job.sh").write_text(script)
        found = findings(jobdeck, job)
        if [each["line"] for each in found] != at_fault:
            disagreements[case] = found
        real = subprocess.run(["sbatch", "--parsable", "job.sh"], capture_output=True, **settings)
        expected[case], ids[case] = outcome, real.stdout.decode().strip()

    assert disagreements == {}

    def slurm_differs():
        now = outcomes_on(slurm) | {"": "refused"}
        agreeing = [ids.pop(case) for case in list(ids) if now[ids[case]] == expected[case]]
        # A job that waits for ever can reserve nodes, which then hides a later job's own reason.
        if waiting := [each for each in agreeing if now[each] == "waits"]:
            slurm.run("root", "scancel", "--quiet", *waiting)
        return {case: now[ids[case]] for case in ids}

    try:
        wait_for(lambda: not slurm_differs())
    finally:
        assert slurm_differs() == {}


def test_refusal_has_slurms_words_wherever_the_job_is_checked(jobdeck):
    job = jobdeck.new_job("#SBATCH --time=5\n#SBATCH --gres=gpu:a100:1\ntrue")
    said = "Requested node configuration is not available"

    [finding] = findings(jobdeck, job)
    assert (finding["line"], finding["option"], said in finding["message"]) == (3, "gpus", True)
    assert said in jobdeck.read(page_of(job, "script/"))

    form = {"name": job.name, "cluster": job.cluster, "script": job.script}
    assert "No problems" in words(jobdeck.htmx.post(page_of(job, "options/"), form | {"gpus": 0}))
    page = jobdeck.htmx.post(page_of(job, "options/"), form | {"gpus": 0, "qos": "nonesuch"})
    assert "Invalid qos specification" in words(page)

    before = sorted((each, each.stat().st_mtime_ns) for each in Path(job.directory).rglob("*"))
    assert typed(jobdeck, job, "#SBATCH -o out.txt\ntrue")["findings"] == []
    [finding] = typed(jobdeck, job, "\n#SBATCH -L matlab")["findings"]
    assert (finding["line"], "Invalid license" in finding["message"]) == (3, True)
    assert before == sorted(
        (each, each.stat().st_mtime_ns) for each in Path(job.directory).rglob("*")
    )


@pytest.mark.parametrize("arguments", ["-c 1 : -c 1", ": job.sh", "job.sh", "--wrap true", "-J"])
def test_no_argument_turns_the_dry_run_into_a_submit(jobdeck, slurm, arguments):
    job = jobdeck.new_job("#SBATCH --hold\ntrue")
    jobdeck.call("PATCH", f"jobs/{job.pk}", {"options": {"arguments": arguments.split()}})

    findings(jobdeck, job)

    assert job.directory not in slurm.run("root", "squeue", "--states=all", "-o", "%Z")


def test_only_new_directives_reach_slurm_and_only_so_often(jobdeck, dry_runs, monkeypatch):
    monkeypatch.setattr(dry_run_cache, "KEPT_SECONDS", 600)
    job = jobdeck.new_job("#SBATCH -t 1\ntrue")
    for body in ("true", "# a note\necho one", "echo one\necho two"):
        assert typed(jobdeck, job, f"#SBATCH -t 1\n{body}")["note"] == ""
    jobdeck.read(page_of(job, "script/"))
    assert len(dry_runs) == 1

    answers = [typed(jobdeck, job, f"#SBATCH -t {minutes}") for minutes in range(2, 14)]

    assert len(dry_runs) == dry_run_cache.MAX_DRY_RUNS_WHILE_TYPING
    assert (answers[-1]["postponed"], "was not asked" in answers[-1]["note"]) == (True, True)
    Path(job.directory, "job.sh").write_text("#!/bin/bash\n#SBATCH -L matlab\n")
    assert "Invalid license" in findings(jobdeck, job)[0]["message"]


def test_own_rules_stand_in_for_a_silent_scheduler(jobdeck, slurm, dry_runs, monkeypatch):
    job = jobdeck.new_job("#SBATCH -c 9\ntrue")
    poll_nodes(jobdeck, job)
    monkeypatch.setitem(vars(dry_run_cache.PAGE), "wait_seconds", 0.5)

    with slurm.controller_frozen():
        pages = [jobdeck.read(page_of(job, "script/")) for _ in range(2)]

    for page in pages:
        assert "No node has 9 cores" in page
        assert "The scheduler was not asked" in page
    assert len(dry_runs) == 1
    assert "Requested node configuration" in findings(jobdeck, job)[0]["message"]


def test_job_that_only_has_to_wait_is_not_called_refused(jobdeck, slurm):
    job = jobdeck.new_job("#SBATCH --gres=gpu:1\ntrue")
    reservation = ("reservation=later", "start=now+1hour", "duration=60", "users=root")
    slurm.run("root", "scontrol", "create", *reservation, "nodes=node01")
    slurm.run("root", "scontrol", "update", "NodeName=node04", "State=DRAIN", "Reason=test")
    try:
        [drained] = findings(jobdeck, job)
        [unrelated] = typed(jobdeck, job, "#SBATCH -p debug\n#SBATCH --tmp=9T")["findings"]
        reserved = typed(jobdeck, job, "#SBATCH --reservation=later")["findings"]
    finally:
        slurm.run("root", "scontrol", "update", "NodeName=node04", "State=RESUME")
        slurm.run("root", "scontrol", "delete", "reservation=later")

    assert "(node04). If they can run the job, it will be accepted and wait" in drained["message"]
    assert "refused" not in drained["message"]
    assert "drained" not in unrelated["message"]
    assert reserved == []
    wait_for(lambda: cache.clear() or findings(jobdeck, job) == [])


def test_dry_run_button_tells_of_a_job_that_would_never_start(jobdeck):
    job = jobdeck.new_job("#SBATCH -p debug -t 45\ntrue")

    jobdeck.call("GET", f"jobs/{job.pk}/dry-run")
    jobdeck.work()

    dry_run = jobdeck.call("GET", f"jobs/{job.pk}/dry-run")
    assert (dry_run["accepted"], dry_run["estimated_start"]) == (True, None)
    assert "The partition debug allows at most 30m" in dry_run["objections"][0]
    assert "It would be accepted, but not start" in jobdeck.read(page_of(job, "dry-run/"))


def test_variables_of_the_profile_and_a_partitions_default_time_count(jobdeck, slurm):
    (jobdeck.home / ".bash_profile").write_text("export SBATCH_TIMELIMIT=3-0\n")
    job = jobdeck.new_job("#SBATCH -t 5\ntrue")

    [finding] = findings(jobdeck, job)
    assert (finding["line"], "asks for 3d" in finding["message"]) == (None, True)

    jobdeck.call("PATCH", f"jobs/{job.pk}", {"options": {"time_limit_seconds": 60}})
    assert findings(jobdeck, job) == []


def test_job_runs_after_the_fixes_for_its_logs(jobdeck):
    job = jobdeck.new_job("#SBATCH -o logs/a/%j.out\n#SBATCH -e ~/e.%j\n#SBATCH -p=debug\necho ran")

    for label in ("Make the directory", "Write the path in full", "Correct it"):
        fix = findings(jobdeck, job)[0]["fix"]
        assert fix["label"] == label
        remaining = jobdeck.call("POST", f"jobs/{job.pk}/checks/fix", {"id": fix["id"]})

    assert remaining == {"items": [], "count": 0, "note": ""}
    number = jobdeck.run(job).current_run.scheduler_id
    assert Path(job.directory, f"logs/a/{number}.out").read_text() == "ran\n"
    assert (jobdeck.home / f"e.{number}").exists()


def test_another_cluster_is_refused_on_its_line(jobdeck):
    [finding] = findings(jobdeck, jobdeck.new_job("#SBATCH -t 5\n#SBATCH -M other\ntrue"))

    assert (finding["line"], "would be refused" in finding["message"]) == (3, True)
