"""The dry runs of schedulers other than Slurm, and of one that is reached over SSH."""

from pathlib import Path

import pytest

from jobs.clusters.connecting import connections
from scheduler.adapters import ADAPTERS
from tests.support.portals.client_machine import ClientMachine
from tests.support.portals.in_process import page_of


def findings(jobdeck, job):
    answer = jobdeck.call("GET", f"jobs/{job.pk}/checks")
    assert answer["note"] == ""
    return answer["items"]


def only_finding(jobdeck, job, text):
    """Return the line and the message of the only finding for that script."""
    jobdeck.call("PUT", f"jobs/{job.pk}/files/{job.script}", text.encode())
    [finding] = findings(jobdeck, job)
    return finding["line"], finding["message"]


def listing(job):
    return {each: each.stat().st_mtime_ns for each in Path(job.directory).rglob("*")}


def test_built_in_queue_judges_unsaved_text_and_options(jobdeck):
    job = jobdeck.new_job("true")
    text = "#!/bin/bash\n#SBATCH -n 9999\n#SBATCH -c 1\n"
    [finding] = jobdeck.htmx.post(page_of(job, "checks/"), text, "text/plain").json()["findings"]
    assert (finding["line"], "asks for 9999 cores" in finding["message"]) == (2, True)

    line, message = only_finding(jobdeck, job, "#!/bin/bash\n\n#SBATCH -d afterok:77\n")
    assert (line, "job 77, which this queue does not know" in message) == (3, True)

    Path(job.directory, job.script).write_text("#!/bin/bash\n#SBATCH -c 1\n")
    jobdeck.call("PATCH", f"jobs/{job.pk}", {"options": {"cores": 9999}})
    assert [(each["line"], each["option"]) for each in findings(jobdeck, job)] == [(None, "cores")]


def test_refusal_is_not_remembered_once_the_directory_is_made(jobdeck):
    job = jobdeck.new_job("#SBATCH --chdir=work\ntrue")
    [finding] = findings(jobdeck, job)
    assert "would be refused" in finding["message"]

    remaining = jobdeck.call("POST", f"jobs/{job.pk}/checks/fix", {"id": finding["fix"]["id"]})

    assert remaining["items"] == []


def test_grid_engine(jobdeck, gridengine):
    gridengine.admit_root()
    jobdeck.configure(gridengine.config("ruby", "Ruby"))
    job = jobdeck.new_job("#$ -pe smp 8\n#$ -l h_rt=1:00:00\ntrue")
    assert findings(jobdeck, job) == []

    for directive, said in {
        "-q nowhere.q": 'unknown queue "nowhere.q"',
        "-l colour=red": 'unknown resource "colour"',
        "-pe absent 2": "does not exist",
        "-P physics": "physics",
        "-l gpu=3": "no suitable queues",
        "-pe smp 9": "no suitable queues",
        "-verify": "no job is made",
    }.items():
        line, message = only_finding(jobdeck, job, f"#!/bin/bash\n#$ -cwd\n#$ {directive}\ntrue\n")
        assert (line, said in message) == (3, True), message

    # qsub takes all that follows a word without a hyphen for the arguments of a script.
    Path(job.directory, job.script).write_text("#!/bin/bash\n#$ -h\n#$ -w e\n")
    for arguments in (["job.sh"], ["-w", "n", "job.sh"], ["-clear", "-h", "job.sh"]):
        jobdeck.call("PATCH", f"jobs/{job.pk}", {"options": {"arguments": arguments}})
        jobdeck.call("GET", f"jobs/{job.pk}/checks")
    assert gridengine.run("root", "qstat", "-u", "*") == ""


def test_htcondor_reads_the_description_and_own_rules_know_the_machines(jobdeck, htcondor):
    jobdeck.configure(htcondor.config("pool", "Pool"))
    job = jobdeck.new_job()
    jobdeck.poll_until(lambda: jobdeck.call("GET", "clusters/pool/nodes")["count"])
    Path(job.directory, "kept.out").write_text("an earlier run's")
    text = "executable = job.sh\noutput = kept.out\nerror = new.err\nlog = new.log\n{}\nqueue\n"
    jobdeck.call("PUT", f"jobs/{job.pk}/files/{job.script}", text.format("").encode())
    before = listing(job)
    assert findings(jobdeck, job) == []
    assert listing(job) == before

    for command, said in {
        "request_cpus = 999": "No node has 999 cores",
        "universe = wonderland": "wonderland",
        "requirements = (Memory >": "Parse error",
        "should_transfer_files = perhaps": "invalid value",
    }.items():
        line, message = only_finding(jobdeck, job, text.format(command))
        assert (line, said in message) == (5, True), message

    Path(job.directory, job.script).write_text("executable = job.sh\n")
    arguments = ["-queue", "name from touch ran |"]
    jobdeck.call("PATCH", f"jobs/{job.pk}", {"options": {"arguments": arguments}})
    assert "would run the command" in jobdeck.call("GET", f"jobs/{job.pk}/checks")["note"]
    assert not Path(job.directory, "ran").exists()


def test_slurm_over_ssh(jobdeck, slurm):
    with ClientMachine(jobdeck.root, slurm) as client_machine:
        client_machine.callback(connections.close_all)
        client_machine.login_node("oakley")
        jobdeck.configure('[clusters.oakley]\nscheduler = "slurm"\nhost = "oakley"\n')
        job = jobdeck.new_job("#SBATCH -A bio\n#SBATCH -o logs/%j.out\ntrue")

        account, logs = findings(jobdeck, job)
        assert (account["line"], "Invalid account" in account["message"]) == (2, True)
        jobdeck.call("POST", f"jobs/{job.pk}/checks/fix", {"id": logs["fix"]["id"]})
        assert Path(job.directory, "logs").owner() == "ada"

        Path(job.directory, job.script).write_text("#!/bin/bash\n#SBATCH -q short\ntrue\n")
        [finding] = findings(jobdeck, job)
        assert (finding["line"], finding["option"]) == (None, "time_limit_seconds")
        assert "QOS short allows at most 10m, and a job that names no time" in finding["message"]


LOGS = {
    "#SBATCH": "#!/bin/bash\n#SBATCH -o logs/%j.out\n",
    "#$": "#!/bin/bash\n#$ -o logs/$JOB_ID.out\n",
    "#PBS": "#!/bin/bash\n#PBS -e logs/job.err\n",
    "#MSUB": "#!/bin/bash\n#MSUB -o logs/job.out\n",
    "#BSUB": "#!/bin/bash\n#BSUB -o logs/%J.out\n",
    "# @": "#!/bin/bash\n# @ output = logs/$(jobid).out\n# @ queue\n",
    "submit file": "executable = job.sh\noutput = logs/$(Cluster).out\nqueue\n",
}


@pytest.mark.parametrize("scheduler", ADAPTERS)
def test_missing_log_directory_is_made_on_every_scheduler(jobdeck, scheduler):
    jobdeck.configure(f'[clusters.oakley]\nscheduler = "{scheduler}"\nbin = "{jobdeck.root}"')
    job = jobdeck.new_job()
    Path(job.directory, job.script).write_text(LOGS[ADAPTERS[scheduler].dialect.name])

    [finding] = jobdeck.call("GET", f"jobs/{job.pk}/checks")["items"]
    remaining = jobdeck.call("POST", f"jobs/{job.pk}/checks/fix", {"id": finding["fix"]["id"]})

    assert (finding["line"], remaining["items"]) == (2, [])
    assert Path(job.directory, "logs").is_dir()
