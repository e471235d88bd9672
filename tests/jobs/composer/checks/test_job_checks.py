"""The findings that the checks give for whole jobs, and their fixes."""

from pathlib import Path

import pytest

from jobs.clusters.config import registry
from jobs.clusters.connecting import connections
from jobs.clusters.users import identities
from scheduler.model.errors import TimedOut
from tests.support.deck import page_of, words
from tests.support.portal import slurm_config


def findings(deck, job):
    return deck.call("GET", f"jobs/{job.pk}/checks")["items"]


def fix(deck, job, finding):
    return deck.request("POST", f"jobs/{job.pk}/checks/fix", {"id": finding["fix"]["id"]})


def test_script_from_a_word_processor_runs_after_its_fixes(deck):
    job = deck.new_job()
    script = Path(job.directory, "job.sh")
    text = "\ufeff#!/bin/bash\n#SBACTH --time=5\n./solve\u00a0“a b”\n#SBATCH --mem=100M\n"
    script.write_bytes(text.replace("\n", "\r\n").encode() + b"# caf\xe9\r\n")
    Path(job.directory, "solve").write_text('#!/bin/sh\n[ "$1" = "a b" ]\n')
    assert [each["line"] for each in findings(deck, job)] == [1, 2, 3, 4]

    for _ in range(5):  # The last fix is for the program, which the no-break space hid.
        assert fix(deck, job, findings(deck, job)[0]).status_code == 200

    assert script.read_bytes() == (
        b'#!/bin/bash\n#SBATCH --time=5\n#SBATCH --mem=100M\n./solve "a b"\n# caf\xe9\n'
    )
    assert "No problems found" in deck.read(page_of(job, "script/"))
    assert deck.run(job).state == "completed"


def test_fix_keeps_other_changes_and_is_refused_if_its_line_has_changed(deck):
    job = deck.new_job("#sbatch --time=5\n#sbatch --mem=1G\ntrue")
    first, second = findings(deck, job)
    script = Path(job.directory, "job.sh")
    script.write_text(script.read_text().replace("1G", "2G"))

    assert fix(deck, job, second).status_code == 409
    assert fix(deck, job, first).json()["count"] == 1
    assert script.read_text() == "#!/bin/bash\n#SBATCH --time=5\n#sbatch --mem=2G\ntrue\n"


def test_unsaved_text_is_checked_for_another_schedulers_lines(deck):
    job = deck.new_job("true")
    text = "#!/bin/bash\n#$ -l h_rt=1:00:00\necho $SGE_TASK_ID\n"

    found = deck.htmx.post(page_of(job, "checks/"), text, "text/plain").json()["findings"]

    assert [each["line"] for each in found] == [2, 3]
    assert findings(deck, job) == []


def test_silent_cluster_is_admitted_and_raises_no_alarm(deck, monkeypatch):
    job = deck.new_job("./missing")
    run = connections.this_machine.run

    def run_all_but_the_check(command):
        if "check" in command.argv:
            raise TimedOut("No answer.")
        return run(command)

    monkeypatch.setattr(connections.this_machine, "run", run_all_but_the_check)

    assert "input files could not be checked" in deck.read(page_of(job, "script/"))


@pytest.mark.parametrize("scheduler", ["slurm", "gridengine", "htcondor", "pbspro", "lsf"])
def test_built_in_templates_raise_no_alarm(deck, scheduler):
    deck.configure(f'[clusters.oakley]\nscheduler = "{scheduler}"\nbin = "{deck.root}"')
    for template in ("hello", "array"):
        assert findings(deck, deck.new_job(template=template)) == []


def test_submit_file_names_a_program_and_inputs(deck):
    deck.configure(f'[clusters.pool]\nscheduler = "htcondor"\nbin = "{deck.root}"')
    job = deck.new_job()
    text = "executable = gone.sh\ntransfer_input_files = job.sh, a.dat, osdf:///b\nqueue\n"
    Path(job.directory, job.script).write_text(text)

    assert [(each["line"], each["message"].split()[-1]) for each in findings(deck, job)] == [
        (1, "gone.sh."),
        (2, "a.dat."),
    ]


def test_queues_limits_and_accounts_of_real_slurm(deck, slurm):
    deck.configure(slurm_config(slurm))
    job = deck.new_job("#SBATCH -p debgu\n#SBATCH --time=45\n#SBATCH --gres=gpu:1\ntrue")
    route = f"clusters/{job.cluster}"
    deck.poll_until(lambda: deck.call("GET", f"{route}/nodes")["count"])
    account = identities.refresh(deck.user, registry.get(job.cluster, deck.user)).accounts[0]
    deck.call("PATCH", f"jobs/{job.pk}", {"options": {"account": f"{account}x"}})

    for finding in findings(deck, job):
        remaining = fix(deck, job, finding).json()["items"]

    assert deck.show(job)["options"]["account"] == account
    assert [(each["line"], each["message"]) for each in remaining] == [
        (3, "The queue debug allows at most 30m, and this job asks for 45m."),
        (
            4,
            "No node in the queue debug has 1 GPU. Slurm finds no nodes for this job: "
            "“allocation failure: Requested node configuration is not available”",
        ),
    ]
    queues = deck.call("GET", f"{route}/queues")["items"]
    assert {each["name"]: each["time_limit_seconds"] for each in queues}["debug"] == 1800

    deck.call("PATCH", f"jobs/{job.pk}", {"options": {"account": "", "queue": "batch"}})
    form = {"cluster": job.cluster, "account": account}
    deck.htmx.post(page_of(job, "default-account/"), form)
    assert deck.call("GET", f"{route}/defaults") == {"account": account}
    page = words(deck.browser.get(page_of(job, "options/")))
    for part in ("debug Up to 30m", f"--account={account}", "No problems found"):
        assert part in page

    deck.call("PUT", f"{route}/defaults", {"account": "closed-project"})
    assert "It is your default account" in findings(deck, job)[0]["message"]
    Path(job.directory, "job.sh").write_text(f"#!/bin/bash\n#SBATCH -A {account}\ntrue\n")
    assert findings(deck, job) == []
