"""A job goes to the cluster, and under the name and arguments, that were asked for."""

import threading
from datetime import timedelta
from pathlib import Path

from django.db import connection
from django.utils import timezone

from jobs.background.leases import Leases
from jobs.background.models import Lease
from jobs.composer.models import Job, Run
from jobs.composer.runs import submit_worker
from tests.support.portals.in_process import page_of, words
from tests.support.portals.personal import LOCAL_CONFIG, slurm_config
from tests.support.waiting import wait_for


def wrap_sbatch(jobdeck, slurm, **programs):
    """Put these scripts before Slurm's own programs, as a site's wrappers are."""
    wrappers = jobdeck.root / "bin"
    wrappers.mkdir()
    for name in ("sbatch", "squeue", "scancel", "scontrol", "sacct", "sacctmgr", "sinfo"):
        (wrappers / name).write_text(
            f'#!/bin/bash\n{programs.get(name, "")}\nexec /usr/bin/{name} "$@"\n'
        )
        (wrappers / name).chmod(0o755)
    jobdeck.configure(f'{slurm_config(slurm)}bin = "{wrappers}"\n')


def in_place(jobdeck, script, **details):
    directory = jobdeck.home / "project"
    directory.mkdir(exist_ok=True)
    (directory / "job.sh").write_text(f"#!/bin/bash\n{script}\n")
    made = jobdeck.call("POST", "jobs", {"path": str(directory), "in_place": True, **details})
    return Job.objects.get(pk=made["id"])


def test_job_for_another_slurm_cluster_is_refused_and_one_for_this_runs(jobdeck, on_slurm):
    refused = jobdeck.submit(jobdeck.new_job("#SBATCH -M other\ntrue"))
    assert "--clusters=other (-M) would send the job away from test" in refused.problem
    assert jobdeck.run(jobdeck.new_job("#SBATCH -M test\ntrue")).state == "completed"


def test_profiles_choice_of_cluster_does_not_move_the_job(jobdeck, on_slurm):
    (jobdeck.home / ".bash_profile").write_text("export SBATCH_CLUSTERS=other\n")
    assert jobdeck.run(jobdeck.new_job("true")).state == "completed"


def test_job_that_a_wrapper_sends_elsewhere_is_not_taken_for_the_one_here(jobdeck, slurm):
    bystander = slurm.sbatch("root", "--hold", "--wrap=true")
    record = f'[[ $1 == --clusters=* ]] && echo "$@" >{jobdeck.root}/cancelled && exit'
    wrap_sbatch(jobdeck, slurm, sbatch=f'echo "{bystander};other"; exit', scancel=record)

    job = jobdeck.submit(jobdeck.new_job("true"))

    assert f"on the cluster other, as job {bystander}" in job.problem
    assert (jobdeck.root / "cancelled").read_text() == f"--clusters=other {bystander}\n"
    assert jobdeck.request("POST", f"jobs/{job.pk}/stop").status_code == 409
    assert slurm.run("root", "squeue", "-h", "-o%T", "-j", bystander) == "PENDING\n"
    slurm.run("root", "scancel", bystander)


def test_scripts_own_name_stands_unless_the_user_named_the_job(jobdeck, on_slurm):
    script = "#SBATCH -J sampleA -o %x.out\necho $SLURM_JOB_NAME"
    unnamed, named, renamed = (
        in_place(jobdeck, script),
        in_place(jobdeck, script, name="mine"),
        in_place(jobdeck, script),
    )
    jobdeck.call("PATCH", f"jobs/{renamed.pk}", {"name": "later"})
    for job in (unnamed, named, renamed):
        jobdeck.submit(job)
    for job, name in ((unnamed, "sampleA"), (named, "mine"), (renamed, "later")):
        [log] = jobdeck.wait_for_state(job, "completed").current_run.log_patterns
        assert (log.pattern, Path(log.pattern).read_text()) == (
            f"{job.directory}/{name}.out",
            f"{name}\n",
        )


def test_job_made_from_a_shell_job_keeps_the_scripts_arguments(jobdeck, on_slurm, slurm):
    script = jobdeck.home / "say.sh"
    script.write_text('#!/bin/bash\n#SBATCH --mem-per-cpu=10M\nprintf "<%s>" "$@"\n')
    shell = slurm.run(
        "root", "env", "-C", jobdeck.home, "sbatch", "--parsable", "say.sh", "a.txt", "-n", "3"
    ).strip()
    entry = jobdeck.poll_until(
        lambda: (
            (found := jobdeck.request("GET", f"queue/oakley/{shell}").json()).get("ended_at")
            and found
        )
    )
    jobdeck.poll_until(
        lambda: (
            "a.txt -n 3" in words(jobdeck.htmx.get(f"/jobs/of-entry/{entry['key']}/adopt/?part"))
        )
    )

    job = jobdeck.run(
        Job.objects.get(pk=jobdeck.call("POST", "jobs", {"entry": entry["key"]})["id"])
    )
    assert Path(job.current_run.log_patterns[0].pattern).read_text() == "<a.txt><-n><3>"

    # Memory makes sbatch read the script from its input, without the directive that clashes.
    options = {"script_arguments": ["two words", "$(id)"], "memory_bytes": 2**25}
    jobdeck.call("PATCH", f"jobs/{job.pk}", {"options": options})
    assert (
        Path(jobdeck.run(job).current_run.log_patterns[0].pattern).read_text()
        == "<two words><$(id)>"
    )


def test_built_in_queue_passes_the_scripts_arguments(jobdeck):
    job = in_place(jobdeck, 'printf "<%s>" "$@"')
    jobdeck.call(
        "PATCH", f"jobs/{job.pk}", {"options": {"script_arguments": ["--hold", "", "a b"]}}
    )
    assert (
        Path(jobdeck.run(job).current_run.log_patterns[0].pattern).read_text() == "<--hold><><a b>"
    )


def test_slow_submit_keeps_its_lease_and_is_not_called_lost(jobdeck, slurm, monkeypatch):
    wrap_sbatch(
        jobdeck,
        slurm,
        sbatch=f"touch {jobdeck.root}/begun; until [ -e {jobdeck.root}/go ]; do sleep 0.1; done",
    )
    monkeypatch.setattr(submit_worker, "LEASES", Leases("submit", timedelta(seconds=3)))
    job = jobdeck.new_job("true")
    jobdeck.call("POST", f"jobs/{job.pk}/submit")
    [submit] = jobdeck.take_messages()
    worker = threading.Thread(target=lambda: (submit(), connection.close()))
    worker.start()
    try:
        wait_for((jobdeck.root / "begun").exists)
        first_lease_ends = Lease.objects.get().expires_at
        wait_for(
            lambda: (
                first_lease_ends
                < timezone.now()
                < Lease.objects.get().expires_at - timedelta(seconds=2)
            )
        )
        submit_worker.perform(Run.objects.get().pk)
    finally:
        (jobdeck.root / "go").touch()
        worker.join()

    run = jobdeck.wait_for_state(job, "completed").current_run
    assert (run.lost_at, run.events.filter(text__contains="lost").count()) == (None, 0)


def test_job_on_a_cluster_that_was_removed_can_be_cleared_or_deleted(jobdeck):
    cleared, deleted = (jobdeck.submit(jobdeck.new_job("#SBATCH --hold\ntrue")) for _ in range(2))
    jobdeck.wait_for_state(deleted, "held")
    jobdeck.configure(LOCAL_CONFIG.replace("clusters.local", "clusters.other"))

    assert "is not in this portal's configuration" in jobdeck.read(page_of(cleared))
    assert "Reading the" not in jobdeck.read(page_of(cleared))
    assert (
        "clear it on its page"
        in jobdeck.request("POST", f"jobs/{cleared.pk}/stop").json()["detail"]
    )
    assert "This does not stop job 1" in words(jobdeck.htmx.get(page_of(cleared, "clear/")))
    jobdeck.htmx.post(page_of(cleared, "clear/"))
    assert jobdeck.show(cleared)["state"] == "ended"
    assert jobdeck.htmx.post(page_of(cleared, "clear/")).status_code == 409
    jobdeck.call("DELETE", f"jobs/{cleared.pk}")

    assert "cannot be stopped from here" in words(jobdeck.htmx.get(page_of(deleted, "delete/")))
    jobdeck.call("DELETE", f"jobs/{deleted.pk}")
    assert not Job.objects.exists()
    assert Path(deleted.directory, "job.sh").exists()


def test_stop_dialog_of_an_earlier_run_stops_no_later_one(jobdeck):
    job = jobdeck.run(jobdeck.new_job("[ -e again ] && sleep 60; touch again"))
    earlier = job.current_run_id
    jobdeck.submit(job)
    assert jobdeck.htmx.post(page_of(job, "stop/"), {"run": earlier}).status_code == 409
    assert not Run.objects.exclude(stop_requested_at=None)
