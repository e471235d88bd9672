"""Save as Template saves what its dialog showed, and by default nothing secret or ignored."""

import os
import re
import subprocess
from pathlib import Path

import pytest

from jobs.composer.copies import file_choice
from jobs.composer.models import Job
from tests.support.pages.save_dialog import posted_by
from tests.support.portals.in_process import page_of, words
from tests.support.session.requirements import need_program

TOKEN = "ghp_" + "a1" * 18
KEPT = {"input.xyz": "", "src/main.py": "token = read_token(path)", "src/secrets.py": ""}
KEPT |= {"keep.tmp": "", ":odd\n*": ""}
LEFT_OUT = {
    ".env": "",
    "src/.env.local": "",
    "src/deep/id_ed25519": "",
    "src/credentials.json": "",
    "src/settings.py": f"GITHUB = '{TOKEN}'",
    "src/server.pem": "-----BEGIN OPENSSH PRIVATE KEY-----",
    "src/tools/pyvenv.cfg": "",
    "conda/conda-meta/history": "",
    "data/big.csv": "",
    "src/deep/a.tmp": "",
    "mine.txt": "",
}


def write(directory, texts):
    for name, text in texts.items():
        (directory / name).parent.mkdir(parents=True, exist_ok=True)
        (directory / name).write_text(text)


def git(directory, *arguments):
    subprocess.run([need_program("git"), "-C", directory, *arguments], check=True)


@pytest.fixture
def job(jobdeck):
    job = jobdeck.new_job()
    directory = Path(job.directory)
    write(directory, KEPT | LEFT_OUT | {".gitignore": "/data/\n*.tmp\n!keep.tmp\njob.sh\n"})
    (directory / "mine.txt").chmod(0o600)
    return job


def dialog_of(jobdeck, job):
    return jobdeck.htmx.get(page_of(job, "save-as-template/"))


def save(jobdeck, job, form=None):
    """Save the job as a template, and return the new template's files."""
    response = jobdeck.htmx.post(page_of(job, "save-as-template/"), {"name": "T", **(form or {})})
    assert response.status_code == 200, words(response)
    (made,) = jobdeck.home.glob("jobdeck/templates/*")
    saved = {str(each.relative_to(made)) for each in made.rglob("*") if not each.is_dir()}
    return saved - {"manifest.yml", ".gitignore"}


@pytest.mark.parametrize("repository", ["its own", "none", "one that ignores it all"])
def test_post_without_choices_leaves_out_what_is_ignored_or_secret(jobdeck, job, repository):
    if repository == "its own":
        git(job.directory, "init", "-q")
    elif repository != "none":
        git(jobdeck.home, "init", "-q")
        write(jobdeck.home, {".gitignore": "*"})

    assert save(jobdeck, job) == {"job.sh", *KEPT}


def test_git_is_asked_but_runs_and_writes_nothing(jobdeck, job):
    directory = Path(job.directory)
    write(directory, {"tracked.tmp": "", "local": "", "lib/inner": "", "lib/b.tmp": ""})
    git(directory, "init", "-q")
    git(directory, "add", "--force", "tracked.tmp")
    git(directory / "lib", "init", "-q")
    write(directory, {".git/info/exclude": "local", "lib/.git/info/exclude": "inner"})
    git(directory, "config", "core.fsmonitor", f"touch {jobdeck.root}/ran; false")
    before = {each: each.stat().st_mtime_ns for each in directory.rglob("*")}

    assert save(jobdeck, job) == {"job.sh", "tracked.tmp", "lib/b.tmp", *KEPT}
    assert not (jobdeck.root / "ran").exists()
    assert {each: each.stat().st_mtime_ns for each in directory.rglob("*")} == before


def test_dialog_gives_reasons_and_exactly_its_ticks_are_saved(jobdeck, job):
    directory = Path(job.directory)
    write(directory, {"data/.netrc": "", "old/a": ""})
    dialog = dialog_of(jobdeck, job)
    write(directory, {"later": "", "src/later": ""})

    form = posted_by(dialog, tick=["data/", "mine.txt"], untick=["old/", "main.py"])

    assert "src/settings.py Seems to hold a key" in words(dialog)
    assert "src/tools/ A Python or conda environment 1 file" in words(dialog)
    assert "data/ Ignored by git 2 files" in words(dialog)
    assert TOKEN not in dialog.text
    assert save(jobdeck, job, form) == {"job.sh", "data/big.csv", "mine.txt", *KEPT} - {
        "src/main.py"
    }
    jobdeck.browser.cookies.update(jobdeck.htmx.cookies)
    assert "folders you ticked: data/.netrc" in jobdeck.read("/jobs/new/")


@pytest.mark.parametrize("change", [{"data/later": ""}, {"input.xyz": TOKEN}])
def test_ticked_file_that_is_no_longer_as_shown_is_refused(jobdeck, job, change):
    form = posted_by(dialog_of(jobdeck, job), tick=["data/"])
    write(Path(job.directory), change)

    refusal = jobdeck.htmx.post(page_of(job, "save-as-template/"), {"name": "T", **form})

    assert refusal.status_code == 409
    assert not list(jobdeck.home.glob("jobdeck/templates/*"))


def test_what_is_left_out_does_not_count_and_many_files_make_few_rows(jobdeck, job, settings):
    directory = Path(job.directory)
    write(directory, {f"many/{number:04}": "" for number in range(1200)} | {"huge": ""})
    settings.COPY_LIMIT_BYTES = 10_000
    for name in ("data/big.csv", "huge"):
        os.truncate(directory / name, 20_000)
    dialog = dialog_of(jobdeck, job)

    refusal = jobdeck.htmx.post(
        page_of(job, "save-as-template/"), {"name": "T", **posted_by(dialog)}
    )
    saved = save(jobdeck, job, posted_by(dialog, untick=["huge", "1,150 more"]))

    assert "Untick some files" in words(refusal)
    assert len(re.findall("checkbox", dialog.text)) < 100
    assert len(saved - {"job.sh", *KEPT}) == file_choice.MAX_ROWS_IN_FOLDER


def test_script_and_values_are_shown_and_always_saved(jobdeck):
    job = jobdeck.new_job(template="rates", values={"temperature": 321})
    with Path(job.directory, "job.sh").open("a") as script:
        script.write(f"export GITHUB={TOKEN}\n")
    dialog = dialog_of(jobdeck, job)

    assert "job.sh seems to hold a key" in words(dialog)
    assert "321" in words(dialog)
    assert save(jobdeck, job, posted_by(dialog) | {"keep": []}) == {"job.sh"}


def test_folder_that_is_taken_for_the_scripts_link_is_shown_and_judged(jobdeck):
    write(jobdeck.home, {"common/go.sh": "#!/bin/sh", "common/.env": "", "work/input": ""})
    (jobdeck.home / "work/bin").symlink_to("../common")
    made = jobdeck.call("POST", "jobs", {"path": "work", "in_place": True})
    jobdeck.call("PATCH", f"jobs/{made['id']}", {"script": "bin/go.sh"})
    job = Job.objects.get()
    dialog = dialog_of(jobdeck, job)

    assert f"bin/ The content of {jobdeck.home}/common" in words(dialog)
    assert save(jobdeck, job, posted_by(dialog)) == {"bin/go.sh", "input"}
