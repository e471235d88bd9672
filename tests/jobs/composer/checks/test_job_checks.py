"""The findings that the checks give for whole jobs, and their fixes."""

from pathlib import Path

import pytest

from jobs.clusters.config import registry
from jobs.clusters.connecting import connections
from jobs.clusters.users import identities
from scheduler.model.errors import TimedOut
from tests.support.portals.in_process import page_of, words
from tests.support.portals.personal import slurm_config


def findings(jobdeck, job):
    return jobdeck.call("GET", f"jobs/{job.pk}/checks")["items"]


def fix(jobdeck, job, finding):
    return jobdeck.request("POST", f"jobs/{job.pk}/checks/fix", {"id": finding["fix"]["id"]})


def test_script_from_a_word_processor_runs_after_its_fixes(jobdeck):
    job = jobdeck.new_job()
    script = Path(job.directory, "job.sh")
    text = "\ufeff#!/bin/bash\n#SBACTH --time=5\n./solve\u00a0“a b”\n#SBATCH --mem=100M\n"
    script.write_bytes(text.replace("\n", "\r\n").encode() + b"# caf\xe9\r\n")
    Path(job.directory, "solve").write_text('#!/bin/sh\n[ "$1" = "a b" ]\n')
    assert [each["line"] for each in findings(jobdeck, job)] == [1, 2, 3, 4]

    for _ in range(5):  # The last fix is for the program, which the no-break space hid.
        assert fix(jobdeck, job, findings(jobdeck, job)[0]).status_code == 200

    assert script.read_bytes() == (
        b'#!/bin/bash\n#SBATCH --time=5\n#SBATCH --mem=100M\n./solve "a b"\n# caf\xe9\n'
    )
    assert "No problems found" in jobdeck.read(page_of(job, "script/"))
    assert jobdeck.run(job).state == "completed"


def test_fix_keeps_other_changes_and_is_refused_if_its_line_has_changed(jobdeck):
    job = jobdeck.new_job("#sbatch --time=5\n#sbatch --mem=1G\ntrue")
    first, second = findings(jobdeck, job)
    script = Path(job.directory, "job.sh")
    script.write_text(script.read_text().replace("1G", "2G"))

    assert fix(jobdeck, job, second).status_code == 409
    assert fix(jobdeck, job, first).json()["count"] == 1
    assert script.read_text() == "#!/bin/bash\n#SBATCH --time=5\n#sbatch --mem=2G\ntrue\n"


def test_unsaved_text_is_checked_for_another_schedulers_lines(jobdeck):
    job = jobdeck.new_job("true")
    text = "#!/bin/bash\n#$ -l h_rt=1:00:00\necho $SGE_TASK_ID\n"

    found = jobdeck.htmx.post(page_of(job, "checks/"), text, "text/plain").json()["findings"]

    assert [each["line"] for each in found] == [2, 3]
    assert findings(jobdeck, job) == []


def test_silent_cluster_is_admitted_and_raises_no_alarm(jobdeck, monkeypatch):
    job = jobdeck.new_job("./missing")
    run = connections.this_machine.run

    def run_all_but_the_check(command):
        if "check" in command.argv:
            raise TimedOut("No answer.")
        return run(command)

    monkeypatch.setattr(connections.this_machine, "run", run_all_but_the_check)

    assert "input files could not be checked" in jobdeck.read(page_of(job, "script/"))


@pytest.mark.parametrize("scheduler", ["slurm", "gridengine", "htcondor", "pbspro", "lsf"])
def test_built_in_templates_raise_no_alarm(jobdeck, scheduler):
    jobdeck.configure(f'[clusters.oakley]\nscheduler = "{scheduler}"\nbin = "{jobdeck.root}"')
    for template in ("hello", "array"):
        assert findings(jobdeck, jobdeck.new_job(template=template)) == []


def test_submit_file_names_a_program_and_inputs(jobdeck):
    jobdeck.configure(f'[clusters.pool]\nscheduler = "htcondor"\nbin = "{jobdeck.root}"')
    job = jobdeck.new_job()
    text = "executable = gone.sh\ntransfer_input_files = job.sh, a.dat, osdf:///b\nqueue\n"
    Path(job.directory, job.script).write_text(text)

    assert [(each["line"], each["message"].split()[-1]) for each in findings(jobdeck, job)] == [
        (1, "gone.sh."),
        (2, "a.dat."),
    ]


def test_queues_limits_and_accounts_of_real_slurm(jobdeck, slurm):
    jobdeck.configure(slurm_config(slurm))
    job = jobdeck.new_job("#SBATCH -p debgu\n#SBATCH --time=45\n#SBATCH --gres=gpu:1\ntrue")
    route = f"clusters/{job.cluster}"
    jobdeck.poll_until(lambda: jobdeck.call("GET", f"{route}/nodes")["count"])
    account = identities.refresh(jobdeck.user, registry.get(job.cluster, jobdeck.user)).accounts[0]
    jobdeck.call("PATCH", f"jobs/{job.pk}", {"options": {"account": f"{account}x"}})

    for finding in findings(jobdeck, job):
        remaining = fix(jobdeck, job, finding).json()["items"]

    assert jobdeck.show(job)["options"]["account"] == account
    assert [(each["line"], each["message"]) for each in remaining] == [
        (3, "The queue debug allows at most 30m, and this job asks for 45m."),
        (
            4,
            "No node in the queue debug has 1 GPU. Slurm finds no nodes for this job: "
            "“allocation failure: Requested node configuration is not available”",
        ),
    ]
    queues = jobdeck.call("GET", f"{route}/queues")["items"]
    assert {each["name"]: each["time_limit_seconds"] for each in queues}["debug"] == 1800

    jobdeck.call("PATCH", f"jobs/{job.pk}", {"options": {"account": "", "queue": "batch"}})
    form = {"cluster": job.cluster, "account": account}
    jobdeck.htmx.post(page_of(job, "default-account/"), form)
    assert jobdeck.call("GET", f"{route}/defaults") == {"account": account}
    page = words(jobdeck.browser.get(page_of(job, "options/")))
    for part in ("debug Up to 30m", f"--account={account}", "No problems found"):
        assert part in page

    jobdeck.call("PUT", f"{route}/defaults", {"account": "closed-project"})
    assert "It is your default account" in findings(jobdeck, job)[0]["message"]
    Path(job.directory, "job.sh").write_text(f"#!/bin/bash\n#SBATCH -A {account}\ntrue\n")
    assert findings(jobdeck, job) == []
