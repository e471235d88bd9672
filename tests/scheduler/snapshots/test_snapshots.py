"""A snapshot of real repositories and directories, and the files that are restored from it."""

import os
import re
import shutil
import time

import pytest

from scheduler.model.errors import Refused
from scheduler.snapshots import client
from scheduler.snapshots.client import KnownFiles
from scheduler.transports.local import LocalTransport
from tests.support.git_projects import GitProject
from tests.support.session.requirements import need_root, need_tool

TOKEN = "ghp_" + "a1" * 18
LATIN = os.fsdecode(b"caf\xe9.py")


@pytest.fixture
def transport(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    return LocalTransport()


@pytest.fixture
def project(tmp_path):
    files = {"job.sh": "#!/bin/bash\n", "src/model.py": "RATE = 1\n", ".gitignore": "data/\n"}
    return GitProject(tmp_path / "proj", files)


def take(transport, path, **known):
    return client.take(transport, str(path), KnownFiles(**known), lists_left_out=True)


def recorded(taken):
    """Return each file's content, why it has none, or None if it was removed."""
    versions = {path: change.after for path, change in taken.snapshot.files.items()}
    return {path: x and (x.omitted or taken.contents[x.digest]) for path, x in versions.items()}


def restore(transport, taken, target, limit=10**8):
    target.mkdir()
    original = client.pattern_for([taken.snapshot.root], transport.files.home())
    arguments = {"folders": [], "original": original, "limit_bytes": limit}
    return client.restore(transport, taken.snapshot, taken.contents, str(target), **arguments)


def test_every_kind_of_change_is_recorded_and_restored_on_python_3_6(transport, project, tmp_path):
    transport.python = need_tool("conda/bin/python3.6")
    project.commit({"old.py": "gone\n", "staged.py": "1\n", "local.ini": "a\n", "same.py": "s\n"})
    project.git("update-index", "--assume-unchanged", "local.ini")
    project.write({"staged.py": "2\n", "old.py": None, "local.ini": "b\n", "data/x.csv": "1\n"})
    project.git("add", "staged.py")
    project.write({"src/model.py": "RATE = 2\n", LATIN: b"\xe9\n", "温 \n.py": "t\n"})
    os.utime(project.path / "same.py", (1, 1))
    (project.path / "job.sh").chmod(0o755)
    (project.path / "link.py").symlink_to("same.py")
    before = project.state_of_git()

    taken = take(transport, project.path / "src")
    restored = restore(transport, taken, tmp_path / "again")

    snapshot = taken.snapshot
    assert (snapshot.commit, snapshot.branch, snapshot.prefix) == (project.head, "main", "src")
    assert recorded(taken) == {
        "src/model.py": b"RATE = 2\n",
        "staged.py": b"2\n",
        "local.ini": b"b\n",
        "old.py": None,
        "job.sh": b"#!/bin/bash\n",
        "link.py": b"same.py",
        LATIN: b"\xe9\n",
        "温 \n.py": b"t\n",
    }
    assert taken.contents[snapshot.files["src/model.py"].before.digest] == b"RATE = 1\n"
    assert taken.left_out == ["data/"]
    assert project.state_of_git() == before
    assert (restored.missing, restored.naming_original) == ({}, [])
    shutil.rmtree(project.path)
    again = take(transport, tmp_path / "again/src")
    assert (again.snapshot.commit, again.snapshot.branch) == (snapshot.commit, "")
    assert recorded(again) == recorded(taken)
    assert os.access(tmp_path / "again/job.sh", os.X_OK)


def test_secrets_and_large_or_binary_files_stay_on_the_cluster(transport, project, tmp_path):
    project.commit({"settings.py": f"KEY = '{TOKEN}'\n", "table.txt": "1\n"})
    project.write(
        {
            "settings.py": "KEY = None\n",
            "table.txt": "9\n" * 200_000,
            ".env": "PASS=hunter2\n",
            ".ssh/config": "Host secret\n",
            "upload.py": f"login('{TOKEN}')\n",
            "a.bin": b"\0\1",
        }
    )

    taken = take(transport, project.path)
    project.write({"a.bin": b"\0\2"})
    restored = restore(transport, taken, tmp_path / "again")

    assert recorded(taken) == {
        "settings.py": b"KEY = None\n",
        "table.txt": "large",
        ".env": "secret",
        ".ssh/config": "secret",
        "upload.py": "secret",
        "a.bin": "binary",
    }
    assert set(taken.contents.values()) == {b"KEY = None\n", b"1\n"}
    # What is still as it was is copied, and the rest is reported.
    assert restored.missing == {"a.bin": "binary"}
    assert (tmp_path / "again/table.txt").stat().st_size == 400_000


def test_no_program_of_the_repository_is_run(transport, project, tmp_path):
    project.commit({".gitattributes": "*.py filter=own diff=own\n"})
    program = f"touch {tmp_path}/ran; cat"
    for key in ("filter.own.clean", "filter.own.smudge", "diff.own.textconv", "diff.external"):
        project.git("config", key, program)
    project.git("config", "core.fsmonitor", program)
    project.write({"src/model.py": "RATE = 2\n"})
    # git reads a file whose time is not before the index's own.
    os.utime(project.path / ".git/index", (1, 1))

    taken = take(transport, project.path)
    project.write({"src/model.py": "RATE = 1\n"})
    restored = restore(transport, take(transport, project.path), tmp_path / "again")

    assert recorded(taken) == {"src/model.py": b"RATE = 2\n"}
    assert restored.missing == {"src/model.py": "filtered"}
    assert not (tmp_path / "ran").exists()


def test_worktree_with_a_detached_head_and_a_changed_submodule(transport, project, tmp_path):
    library = GitProject(tmp_path / "library", {"lib.py": "1\n", "other.py": "o\n"})
    allow = ("-c", "protocol.file.allow=always")
    project.git(*allow, "submodule", "-q", "add", str(library.path), "lib")
    project.git("commit", "-qm", "Add the library")
    project.git("worktree", "add", "-q", "--detach", "../tree")
    project.git("-C", "../tree", *allow, "submodule", "-q", "update", "--init")
    (tmp_path / "tree/lib/lib.py").write_text("2\n")

    taken = take(transport, tmp_path / "tree")
    restore(transport, taken, tmp_path / "again")

    assert (taken.snapshot.commit, taken.snapshot.branch) == (project.head, "")
    assert taken.snapshot.submodules == {"lib": library.head}
    assert recorded(taken) == {"lib/lib.py": b"2\n"}
    assert [(tmp_path / "again/lib" / x).read_text() for x in ("lib.py", "other.py")] == [
        "2\n",
        "o\n",
    ]


@pytest.mark.parametrize("object_format", ["sha1", "sha256"])
def test_repository_before_and_after_its_first_commit(transport, tmp_path, object_format):
    project = GitProject(tmp_path / "new", None, f"--object-format={object_format}")
    project.write({"a.py": "a\n", "b.py": "b\n"})
    project.git("add", "a.py")
    first = take(transport, project.path)
    project.commit({"a.py": "a\n"})
    os.utime(project.path / "a.py", (1, 1))
    second = take(transport, project.path)
    restore(transport, second, tmp_path / "again")

    assert (first.snapshot.is_git, first.snapshot.commit) == (True, "")
    assert recorded(first) == {"a.py": b"a\n", "b.py": b"b\n"}
    assert recorded(second) == {"b.py": b"b\n"}
    assert (tmp_path / "again/a.py").read_text() == "a\n"


def test_repository_that_git_refuses_is_recorded_as_a_directory(transport, project):
    need_root()
    os.chown(project.path, 12345, 12345)

    taken = take(transport, project.path)

    assert "dubious ownership" in taken.snapshot.problems[0]
    assert (taken.snapshot.is_git, set(recorded(taken))) == (False, {"job.sh", "src/model.py"})


def test_login_node_without_git_or_python(transport, project, tmp_path, monkeypatch):
    (tmp_path / "bin").mkdir()
    (tmp_path / "bin/bash").symlink_to(shutil.which("bash"))
    (tmp_path / ".bash_profile").write_text(f"PATH={tmp_path}/bin\n")
    monkeypatch.setenv("SHELL", shutil.which("bash"))

    assert "git is not installed" in take(transport, project.path).snapshot.problems[0]

    transport.python = None
    monkeypatch.setattr(client, "PYTHONS", ("python3",))
    with pytest.raises(Refused, match=r"needs Python 3\.6"):
        take(transport, project.path)


def test_git_that_hangs_costs_only_the_time_limit(transport, project, tmp_path, monkeypatch):
    (tmp_path / "bin").mkdir()
    (tmp_path / "bin/git").write_text("#!/bin/sh\nexec sleep 600\n")
    (tmp_path / "bin/git").chmod(0o755)
    (tmp_path / ".bash_profile").write_text(f"PATH={tmp_path}/bin:$PATH\n")
    monkeypatch.setenv("SHELL", shutil.which("bash"))
    monkeypatch.setattr(client, "READ_SECONDS", 1)
    monkeypatch.setattr(client, "GRACE_SECONDS", 300)

    with pytest.raises(Refused, match="took more than 1 second"):
        take(transport, project.path)


def test_directory_without_git_keeps_code_and_inputs_but_no_output(transport, tmp_path):
    home = GitProject(tmp_path, {".bashrc": "\n"})  # The home is a repository of settings.
    names = ["run.py", "edited.py", "INCAR", "list.txt", "input.dat", "answer.txt", "slurm-1.out"]
    names += ["own-name", "results/1/x.py", "venv/pyvenv.cfg", "venv/lib/x.py", ".hidden/x.py"]
    home.write({f"job/{name}": "text\n" for name in names})
    for name in ("edited.py", "input.dat", "answer.txt"):
        os.utime(tmp_path / "job" / name, (1500, 1500))
    job = str(tmp_path / "job")

    taken = take(
        transport,
        job,
        results="results",
        logs=[f"{job}/own-*"],
        busy_times=[(job, 1000, 2000), ("/elsewhere", 0, time.time() + 60)],
        inputs=["input.dat"],
    )

    assert not taken.snapshot.is_git
    assert set(recorded(taken)) == {"run.py", "edited.py", "INCAR", "list.txt", "input.dat"}
    assert taken.snapshot.output_count == 4
    assert {"venv/", ".hidden/", "answer.txt"} <= set(taken.left_out)


def test_home_that_tracks_the_job_gives_away_nothing_else(transport, tmp_path):
    home = GitProject(tmp_path, {"job/job.sh": "#!/bin/bash\n"})
    home.write({"diary.txt": "private\n", ".config/tool.yml": "private\n", "job/new.py": "x\n"})

    assert set(recorded(take(transport, tmp_path / "job"))) == {"job/new.py"}
    assert set(recorded(take(transport, tmp_path))) == {"job/new.py", "diary.txt"}


def test_many_data_files_leave_room_for_the_code(transport, project):
    project.write({f"frames/{number}.xyz": f"{number:4}\n" * 600 for number in range(1100)})
    project.write({"z/deep/last.py": "x\n"})

    taken = take(transport, project.path)

    assert recorded(taken)["z/deep/last.py"] == b"x\n"
    assert (taken.snapshot.unlisted_count, taken.snapshot.is_complete) == (101, True)
    assert sum(map(len, taken.contents.values())) <= 2 * 1024**2
    assert "no_room" in recorded(taken).values()


def test_restore_reports_ties_to_the_original_and_refuses_what_it_cannot_do(
    transport, project, tmp_path
):
    (tmp_path / "shared.csv").touch()
    project.write({"a.sh": 'cd "$HOME"/proj/src\n', "b.sh": f"cd {project.path}-two\n"})
    (project.path / "absolute").symlink_to(project.path / "src")
    (project.path / "outside").symlink_to("../shared.csv")
    taken = take(transport, project.path)
    (tmp_path / "deeper").mkdir()

    restored = restore(transport, taken, tmp_path / "deeper/again")

    assert restored.naming_original == ["a.sh", "absolute"]
    assert restored.missing == {"outside": "broken_link"}
    with pytest.raises(Refused, match="the most that is copied"):
        restore(transport, taken, tmp_path / "small", limit=10)
    shutil.rmtree(project.path / ".git")
    with pytest.raises(Refused, match=re.escape(f"{taken.snapshot.commit[:10]} is no longer")):
        restore(transport, taken, tmp_path / "gone")
