"""Jobdeck leaves nothing in a repository that `git status` would show."""

from pathlib import Path

from tests.jobs.composer.output.test_job_logs import shown
from tests.support.git_projects import GitProject


def test_runs_and_their_kept_logs_leave_the_repository_as_it_was(jobdeck):
    script = "#!/bin/bash\n#SBATCH -o train.log\necho run $SLURM_JOB_ID\n"
    project = GitProject(jobdeck.home / "proj", {"job.sh": script, ".gitignore": "train.log\n"})
    (project.path / ".jobdeck").mkdir()  # An earlier version left it without a .gitignore.
    before = project.state_of_git()
    job = project.job(jobdeck)

    for _ in range(3):
        jobdeck.run(job)

    assert project.state_of_git() == before
    assert project.status == []
    assert (project.path / "earlier-logs/train.log.run1-1").read_text() == "run 1\n"
    for number in (1, 2, 3):
        assert f"run {number}" in shown(jobdeck, job, number)
    assert "kept as earlier-logs/train.log.run2-2" in jobdeck.read(f"/jobs/{job.pk}/runs/3/")


def test_tracked_script_with_windows_line_ends_runs_and_is_not_changed(jobdeck):
    script = b"#!/bin/bash\r\necho fine >ignored\r\n"
    project = GitProject(jobdeck.home / "proj", {"job.sh": script, ".gitignore": "*.out\nignored"})

    job = jobdeck.run(project.job(jobdeck))

    assert (project.path / "ignored").read_bytes() == b"fine\n"
    assert project.status == []
    assert "submitted a mended copy" in job.current_run.notice


def test_kept_results_are_hidden_and_a_refused_run_takes_that_back(jobdeck):
    job = jobdeck.new_job(template="rates", values={"temperature": 300})
    results = Path(job.directory, "results")
    files = {".gitignore": "*.out\njob.sh\n", "results/.gitignore": "*\n!.gitignore\n"}
    project = GitProject(Path(job.directory), files)
    project.commit({"rates.py": (project.path / "rates.py").read_text()})
    jobdeck.run(job)
    written = {each.name: each.read_bytes() for each in results.iterdir()}
    script = project.path / "job.sh"
    script.write_text(script.read_text().replace("temperature=300", "temperature=310"))

    jobdeck.call("PATCH", f"jobs/{job.pk}", {"options": {"arguments": ["--no-such-option"]}})
    assert jobdeck.submit(job).problem
    assert {each.name: each.read_bytes() for each in results.iterdir()} == written
    assert not list(project.path.glob("results.*"))

    jobdeck.call("PATCH", f"jobs/{job.pk}", {"options": {"arguments": []}})
    jobdeck.run(job)
    assert {each.name for each in (project.path / "results.run1-1").iterdir()} == set(written)
    assert project.status == []
