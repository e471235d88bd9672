"""A site and then one of its users import from OnDemand, over SSH and with real Slurm."""

import shutil
from datetime import UTC, datetime, timedelta

import yaml

from jobs.clusters.ondemand.conversion import POLL_USER, convert
from jobs.composer.models import Job
from portal.accounts.audit import search
from portal.accounts.models import AuditEvent
from tests.jobs.composer.ondemand.job_composer import (
    JobComposer,
    jobs_by_name,
    notes_in,
    run_import,
)
from tests.support.waiting import wait_for

OFFER = "/jobs/ondemand/offer/"


def configure_from_ondemand(jobdeck_site):
    sshd, file = jobdeck_site.sshd, jobdeck_site.root / "oakley.yml"
    job = {"adapter": "slurm", "conf": jobdeck_site.slurm.env["SLURM_CONF"]}
    file.write_text(yaml.dump({"v2": {"login": {"host": f"{sshd.host}:{sshd.port}"}, "job": job}}))
    file.chmod(0o644)
    jobdeck_site.configure(convert(file)[0].replace(POLL_USER, "deckpoll"))


def test_import_with_slurms_accounting(jobdeck_site, slurm, request):
    configure_from_ondemand(jobdeck_site)
    ada, ben = jobdeck_site.member("ada"), jobdeck_site.member("ben")
    composer = JobComposer(ada.home)
    request.addfinalizer(lambda: shutil.rmtree(ada.home / "ondemand"))

    def submit(name, script, status, *arguments):
        directory = composer.directory(script)
        shutil.chown(directory, "ada")
        job_id = slurm.sbatch("ada", f"--chdir={directory}", *arguments, directory / "main_job.sh")
        composer.add(name, job_id, status, directory=directory)
        return job_id

    failed = submit("fails", "#SBATCH -o %x.%j.log\necho it went wrong; exit 3", "C")
    held = submit("held", "true", "H", "--hold")
    composer.add("same id, long ago", failed, at=datetime.now(UTC) - timedelta(days=300))
    composer.add("forgotten", "987654")
    (ben.home / "private").mkdir(mode=0o700, exist_ok=True)
    composer.add("in ben's home", staged_dir=str(ben.home / "private/job"))
    composer.template("mine", "name: Mine")
    wait_for(lambda: "FAILED" in slurm.run("ada", "sacct", "-Xnj", failed, "-o", "state"))
    assert b"load delay" in ada.htmx.get(OFFER).content  # it is asked for again
    jobdeck_site.poll()
    assert "Job Composer on Oakley" in ada.read(OFFER)
    assert not ben.htmx.get(OFFER).content.strip()
    before = composer.snapshot()

    report = run_import(ada)

    assert "Permission denied" in notes_in(report)["in ben's home"]
    assert {name: (job["state"], job["exit_code"]) for name, job in jobs_by_name(ada).items()} == {
        "fails": ("failed", 3),
        "held": ("held", None),
        "same id, long ago": ("ended", None),
        "forgotten": ("ended", None),
    }
    assert composer.snapshot() == before
    assert not ada.read(OFFER)
    assert ben.request("GET", "clusters/oakley/ondemand-import").status_code == 404
    imported = AuditEvent.objects.get(user="ada", action="Import from OnDemand")
    assert imported.subjects.get(job_key=None).outcome == "failed"  # one job was left out
    assert list(search.events("forgotten")) == list(search.events(held)) == [imported]
    assert "it went wrong" in ada.call("GET", f"queue/oakley/{failed}/output")["text"]
    assert (ada.home / "jobdeck/templates/mine-ondemand/main_job.sh").owner() == "ada"
    slurm.run("ada", "scontrol", "release", held)
    assert ada.wait_for_state(Job.objects.get(name="held"), "completed")
