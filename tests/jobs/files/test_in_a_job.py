"""Browsing, changing, uploading and downloading a job's files."""

import html
import io
import os
import re
import stat
import zipfile
from pathlib import Path
from urllib.parse import quote

import pytest

from jobs.files.models import FileTask
from jobs.pages import non_utf8
from tests.support.pages.files import TUS, batch_of, tus_metadata
from tests.support.portals.in_process import page_of, words


@pytest.fixture
def job(jobdeck):
    return jobdeck.new_job()


@pytest.fixture
def directory(job):
    return Path(job.directory)


@pytest.fixture
def umask_007():
    usual = os.umask(0o007)
    yield
    os.umask(usual)


def upload(jobdeck, job, path, content=b"", **options):
    address = page_of(job, "files/batch/", clash="replace")
    return jobdeck.htmx.post(address, batch_of({path: content}), "text/plain", **options)


def delete(jobdeck, address):
    """Return what has gone wrong."""
    response = jobdeck.htmx.post(address, {"confirm": "yes"})
    jobdeck.work()
    return FileTask.objects.last().problem if response.status_code == 204 else response.text


def test_files_and_folders_are_made_renamed_and_deleted(jobdeck, job, directory):
    jobdeck.htmx.post(page_of(job, "files/new/", kind="folder"), {"name": "in"})
    made = jobdeck.htmx.post(page_of(job, "files/new/", path="in"), {"name": "a.txt"})
    assert made.headers["HX-Redirect"] == page_of(job, "files/", path="in/a.txt")

    jobdeck.htmx.post(page_of(job, "files/rename/", path="in"), {"name": "inputs"})
    assert "a.txt" in jobdeck.read(page_of(job, "files/", path="inputs"))
    assert "1 file" in words(jobdeck.htmx.get(page_of(job, "files/delete/", path="inputs")))

    delete(jobdeck, page_of(job, "files/delete/", path="inputs"))
    assert sorted(os.listdir(directory)) == [".jobdeck", "job.sh"]
    assert ".jobdeck" not in jobdeck.read(page_of(job, "files/", path=""))


def test_nothing_is_replaced_by_making_or_renaming(jobdeck, job, directory):
    script = (directory / "job.sh").read_text()
    (directory / "other").touch()

    for route in ("new/", "new/?kind=folder", "rename/?path=other"):
        refusal = jobdeck.htmx.post(page_of(job, f"files/{route}"), {"name": "job.sh"})
        assert (refusal.status_code, "already exists" in refusal.text) == (409, True)

    assert (directory / "job.sh").read_text() == script
    taken = jobdeck.htmx.post(page_of(job, "files/taken/"), ["job.sh", "new"], "application/json")
    assert taken.json() == {"taken": {"job.sh": "job-2.sh"}}


def test_job_follows_its_script_when_that_is_renamed(jobdeck, job):
    jobdeck.htmx.post(page_of(job, "files/rename/", path="job.sh"), {"name": "./bin//run.sh"})
    jobdeck.htmx.post(page_of(job, "files/rename/", path="bin"), {"name": "scripts"})

    assert jobdeck.show(job)["script"] == "scripts/run.sh"


def test_failed_rename_leaves_nothing_behind(jobdeck, job, directory):
    refusal = jobdeck.htmx.post(page_of(job, "files/rename/", path="gone"), {"name": "a/b"})

    assert refusal.status_code == 404
    assert not (directory / "a").exists()


@pytest.mark.long
def test_65000_files_are_paged_and_found(jobdeck, job, directory):
    for number in range(65_000):
        os.close(os.open(f"{directory}/frame{number:05}", os.O_CREAT))

    def shown(**query):
        page = jobdeck.htmx.get(page_of(job, "files/", **query))
        return re.findall(r"frame\d+", words(page))

    assert shown(page=650) == [f"frame{number}" for number in range(64_900, 65_000)]
    assert shown(q="E31415") == ["frame31415"]


@pytest.mark.parametrize(
    "name", [b"caf\xe9", "\uef99".encode(), b"line\n", b' "a b"#?%41&+<i>', b"-rf", "温度".encode()]
)
def test_file_with_any_name_is_listed_opened_and_deleted(jobdeck, job, directory, name):
    (directory / "job.sh").unlink()
    file = directory / os.fsdecode(name)
    file.write_text("content")

    listing = jobdeck.htmx.get(page_of(job, "files/", path="")).text
    query = html.unescape(re.search(r'delete/(\?path=[^"]*)"', listing)[1])

    assert "<i>" not in listing
    assert '"text": "content"' in jobdeck.browser.get(page_of(job, f"files/{query}")).text
    assert jobdeck.browser.get(page_of(job, f"files/raw/{query}")).getvalue() == b"content"
    route = f"jobs/{job.pk}/files/{quote(non_utf8.portable(file.name))}"
    assert jobdeck.request("GET", route).getvalue() == b"content"
    assert jobdeck.htmx.get(page_of(job, f"files/rename/{query}")).status_code == 200
    assert delete(jobdeck, page_of(job, f"files/delete/{query}")) == ""
    assert not file.exists()


def test_uploaded_folder_gets_the_group_and_modes_of_a_shell_copy(
    jobdeck, job, directory, umask_007
):
    group = 4242 if os.geteuid() == 0 else [os.getgid(), *os.getgroups()][-1]
    os.chown(directory, -1, group)
    directory.chmod(0o2770)

    upload(jobdeck, job, "case/mesh/cells.dat", b"1")
    upload(jobdeck, job, "case/empty/")

    modes = {"case": 0o2770, "case/mesh": 0o2770, "case/empty": 0o2770}
    for path, mode in (modes | {"case/mesh/cells.dat": 0o660}).items():
        status = (directory / path).stat()
        assert (stat.S_IMODE(status.st_mode), status.st_gid) == (mode, group)


def test_upload_past_the_limit_is_refused_before_it_is_read(jobdeck, job, directory, settings):
    settings.UPLOAD_LIMIT_BYTES, length = 10 * 1024**3, str(11 * 1024**3)
    headers = TUS | {"Upload-Length": length, "Upload-Metadata": tus_metadata(path="a/big")}

    for refusal in (
        jobdeck.htmx.post(page_of(job, "files/uploads/"), headers=headers),
        jobdeck.api.put(f"/api/v1/jobs/{job.pk}/files/a/big", b"x", CONTENT_LENGTH=length),
    ):
        assert refusal.status_code == 413
        assert "The file (11 GiB) is over the limit of 10 GiB." in refusal.text
    assert not (directory / "a").exists()


def test_upload_that_is_cut_off_leaves_the_old_file(jobdeck, job, directory):
    (directory / "data").write_text("old")

    cut = {"wsgi.input": io.BytesIO(batch_of({"data": b"whole"})[:-1])}
    assert "cut off" in upload(jobdeck, job, "data", b"whole", **cut).text
    cut = {"wsgi.input": io.BytesIO(b"wh")}
    assert "cut off" in jobdeck.api.put(f"/api/v1/jobs/{job.pk}/files/data", b"whole", **cut).text

    assert (directory / "data").read_text() == "old"
    assert sorted(os.listdir(directory)) == [".jobdeck", "data", "job.sh"]


@pytest.mark.parametrize(
    "path",
    ["../../outside/kept", "{outside}/kept", "way-out/kept", "way-out/new/file", ".jobdeck/job"],
)
def test_nothing_is_written_or_deleted_outside_the_directory(jobdeck, job, directory, path):
    outside = jobdeck.home / "outside"
    outside.mkdir()
    (outside / "kept").write_text("kept")
    (directory / "way-out").symlink_to(outside)
    path = path.format(outside=outside)

    attempts = [
        jobdeck.htmx.put(page_of(job, "files/save/", path=path), "changed"),
        jobdeck.htmx.post(page_of(job, "files/new/"), {"name": path}),
        jobdeck.htmx.post(page_of(job, "files/rename/", path="job.sh"), {"name": path}),
        jobdeck.htmx.post(page_of(job, "files/rename/", path=path), {"name": "taken"}),
        jobdeck.request("PUT", f"jobs/{job.pk}/files/{path}", b"changed"),
        jobdeck.request("DELETE", f"jobs/{job.pk}/files/{path}"),
    ]

    assert {attempt.status_code for attempt in attempts} == {422}
    for name, content in ((path, b"changed"), (f"{path}/", b"")):
        assert upload(jobdeck, job, name, content).json()["report"][0][1] == "failed"
    headers = TUS | {"Upload-Length": "0", "Upload-Metadata": tus_metadata(path=path)}
    assert jobdeck.htmx.post(page_of(job, "files/uploads/"), headers=headers).status_code in (
        409,
        422,
    )
    assert delete(jobdeck, page_of(job, "files/delete/", path=path))
    assert [(each.name, each.read_text()) for each in outside.iterdir()] == [("kept", "kept")]


def test_link_out_of_the_directory_is_read_and_removed_but_not_written(jobdeck, job, directory):
    shared = jobdeck.home / "shared.txt"
    shared.write_text("shared")
    (directory / "link").symlink_to(shared)
    route = f"jobs/{job.pk}/files/link"

    assert jobdeck.request("GET", route).getvalue() == b"shared"
    assert "through a link" in jobdeck.request("PUT", route, b"changed").json()["detail"]
    jobdeck.call("DELETE", route)

    assert not (directory / "link").is_symlink()
    assert shared.read_text() == "shared"


def test_directory_itself_cannot_be_deleted_as_a_file(jobdeck, job, directory):
    for path in ("", ".", "./"):
        assert "cannot be moved or deleted" in delete(
            jobdeck, page_of(job, "files/delete/", path=path)
        )
    assert (directory / "job.sh").exists()


@pytest.mark.parametrize(
    ("name", "kind"), [("page.html", "application/octet-stream"), ("plot.SVG", "image/svg+xml")]
)
def test_uploaded_page_cannot_run_scripts(jobdeck, job, name, kind):
    upload(jobdeck, job, name, b"<script>alert(1)</script>")

    page = jobdeck.browser.get(page_of(job, "files/", path=name)).text
    headers = jobdeck.browser.get(page_of(job, "files/raw/", path=name)).headers

    assert "<script>alert" not in page
    assert (f'<img src="{page_of(job, "files/raw/", path=name)}"' in page) == ("image" in kind)
    assert (headers["Content-Type"], headers["X-Content-Type-Options"]) == (kind, "nosniff")
    assert headers["Content-Disposition"].startswith("attachment")
    assert headers["Content-Security-Policy"].startswith("sandbox;")


def test_pipe_is_never_opened(jobdeck, job, directory):
    os.mkfifo(directory / "pipe")

    assert "not a regular file" in jobdeck.read(page_of(job, "files/", path="pipe"))
    assert jobdeck.request("GET", f"jobs/{job.pk}/files/pipe").status_code == 422
    assert jobdeck.call("POST", "jobs", {"copy_of": job.pk})["state"] == "draft"


def test_zip_is_streamed(jobdeck, job, directory):
    upload(jobdeck, job, "results/a.csv", b"1,2")

    response = jobdeck.browser.get(page_of(job, "files/zip/"))

    assert response.streaming
    with zipfile.ZipFile(io.BytesIO(response.getvalue())) as archive:
        inside = [name.removeprefix(f"{directory.name}/") for name in archive.namelist()]
        assert sorted(inside) == ["", "job.sh", "results/", "results/a.csv"]
        assert archive.read(f"{directory.name}/results/a.csv") == b"1,2"
