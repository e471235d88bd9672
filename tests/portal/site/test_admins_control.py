"""An admin acts on others' jobs with the rights of their own account on the cluster, no more."""


def result(admin, body):
    made = admin.call("POST", "actions", {"action": "stop", **body})
    admin.work()
    [found] = admin.call("GET", f"actions/{made['id']}/results")["items"]
    return found["status"], found["lacks_rights"]


def test_the_scheduler_decides(jobdeck_site, slurm):
    jobdeck_site.set_environment(JOBDECK_ADMINS="cy")
    job_id = slurm.sbatch("ada", "--hold", "--wrap", "true")
    ben, admin = jobdeck_site.member("ben"), jobdeck_site.member("cy")
    jobdeck_site.poll()

    assert result(ben, {"ids": job_id}) == ("skipped", False)
    assert result(admin, {"ids": f"{job_id}-{job_id}"}) == ("skipped", False)
    assert "It belongs to ada" in admin.read(f"/active/oakley/{job_id}/stop/")
    assert result(admin, {"ids": job_id}) == ("failed", True)
    assert f"Stop Refused ada's “wrap” on oakley, id {job_id}" in admin.read("/audit/?q=cy")

    level = ("sacctmgr", "-i", "modify", "user", "cy", "set")
    slurm.run("root", *level, "adminlevel=operator")
    try:
        jobdeck_site.poll_until(lambda: result(admin, {"ids": job_id})[0] == "done")
    finally:
        slurm.run("root", *level, "adminlevel=none")
    assert not slurm.run("root", "squeue", "--noheader", "--states=pending")
