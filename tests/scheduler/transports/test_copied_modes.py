"""No part of a copy is more open than its source. The kernel is asked what ben and cy can do."""

import shutil
import subprocess

import pytest

from jobs.composer.files import directories
from scheduler.transports.local_files import LocalFiles
from scheduler.transports.ssh.remote_files import permission_scripts
from scheduler.workspace.folder import Folder
from scheduler.workspace.mkdir_with_permissions import MKDIR_LIKE
from tests.support.system.permissions import mode_of, rights, setfacl

ODD = "it's \"\n\\ é\udce9"


def make(path, mode, group="chem", acl=""):
    """Make a file if the name has a dot, and otherwise a directory."""
    path.write_text("text") if "." in path.name else path.mkdir()
    shutil.chown(path, "ada", group)
    path.chmod(mode)
    if acl:
        setfacl(path, acl)
    return path


@pytest.fixture
def copy(account, as_ada):
    files = account.transport.files

    def copy(source, target, origin=files, script=""):
        folder = Folder(origin, str(source))
        with as_ada():
            entries = directories.plan_copy(folder)
            with directories.new_copy(Folder(files, str(target)), folder, entries, script):
                (draft,) = target.parent.glob(".jobdeck-*")
                assert mode_of(draft) & 0o077 == 0
        return target

    return copy


@pytest.fixture
def source(account, as_ada):
    path = make(account.home / "source", 0o775)
    make(path / "open.txt", 0o664)
    make(make(path / "private", 0o700) / "within.txt", 0o644)
    make(make(path / "private/open", 0o755) / "deep.txt", 0o644)
    make(path / "chem.txt", 0o660)
    make(path / "bio.txt", 0o660, group="bio")
    make(path / f"{ODD}.txt", 0o600, acl="u:cy:rw,g::---")
    make(path / "not-ben.txt", 0o664, acl="u:ben:---")
    return path


TARGETS = {
    "plain": (0o755, "chem", ""),
    "setgid": (0o2775, "jobdeck-users", ""),
    "default-acl": (0o755, "chem", "d:u:cy:rwx,d:g::rwx,d:o::rx"),
}


def test_nobody_gains_a_right(account, source, copy):
    had = {
        (user, path.relative_to(source)): set(rights(user, path))
        for path in [source, *source.rglob("*")]
        for user in ("ben", "cy")
    }
    for name, how in TARGETS.items():
        parent = make(account.home / name, *how)
        for way, origin in {"here": account.transport.files, "there": LocalFiles()}.items():
            made = copy(source, parent / way, origin)

            for (user, path), before in had.items():
                assert set(rights(user, made / path)) <= before, (user, made / path)
            assert rights("ben", made / "open.txt").startswith("r")
            assert mode_of(made / "private") & 0o777 == 0o700
    assert rights("ben", account.home / "plain/here/chem.txt") == "rw"
    assert mode_of(account.home / "setgid/here") == 0o2750
    assert {path.group() for path in account.home.glob("setgid/**/*")} == {"jobdeck-users"}


def test_private_directory_or_parent_closes_the_copy(account, source, copy):
    inner = source / "private/open"
    make(source / "project", 0o755)
    (source / "project/job.sh").symlink_to("../private/within.txt")

    assert mode_of(copy(source / "private", account.home / "top")) == 0o700
    assert mode_of(copy(inner, account.home / "parent")) == 0o700
    assert mode_of(copy(inner, source / "private/beside")) == 0o750
    linked = copy(source / "project", account.home / "linked", script="job.sh")
    assert mode_of(linked / "job.sh") == 0o600


def test_copy_within_a_project_keeps_what_its_default_acl_gives(account, copy):
    project = make(account.home / "project", 0o770, acl="u:cy:rwx,d:u:cy:rwx,d:g::---,d:o::---")
    make(make(project / "job", 0o770) / "input.txt", 0o660)

    made = copy(project / "job", project / "copy")

    assert [rights(user, made / "input.txt") for user in ("cy", "ben")] == ["rw", ""]


def test_acl_of_an_unknown_kind_counts_as_private():
    line = b'-rw-rw-r--+ 1 1001 50 4  "/a \\"b\\""\n'
    ((path, permissions, has_acl),) = permission_scripts.parse_modes(line)
    mode_only = b'# file: /a "b"\nuser::rw-\ngroup::rw-\nother::r--\n\n'

    assert (path, permissions.mode, has_acl) == ('/a "b"', 0o664, True)
    assert list(permission_scripts.parse_acls(mode_only)) == []
    assert permissions.with_unknown_acl().everyone == 0


@pytest.mark.parametrize("account", ["local"], indirect=True)
def test_directory_that_is_made_like_another_gives_the_same_rights(account, as_ada):
    models = [(0o700, "chem", ""), (0o2770, "jobdeck-users", ""), (0o700, "chem", "u:cy:rwx")]
    for name, how in TARGETS.items():
        parent = make(account.home / name, *how)
        for number, model in enumerate([*models, (0o775, "bio", "")]):
            old, new = parent / f"old{number}", parent / f"new{number}"
            make(account.home / "model", *model).rename(old)
            with as_ada():
                script = f'{MKDIR_LIKE} mkdir_like "$@"'
                subprocess.run(["bash", "-c", script, "bash", new, old], check=True, cwd="/")

            for user in ("ben", "cy"):
                had, has = rights(user, old), rights(user, new)
                assert has == had if model in models else set(has) <= set(had), (user, new)
