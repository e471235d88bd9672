"""The stand-in programs print replies that are written from the tools' formats, not recorded."""

import os
import shutil
from dataclasses import replace

import pytest

from scheduler.model.commands import Reply
from scheduler.model.errors import Unreachable
from scheduler.workspace import quota
from scheduler.workspace.quota import Quota, read_quotas
from tests.support.adapters.accounts import UserTransport

KIB = 1024
QUOTA_HEADING = """\
Disk quotas for user ada (uid 1000):
     Filesystem  blocks   quota   limit   grace   files   quota   limit   grace
"""
GPFS_HEADING = (
    "mmlsquota:user:HEADER:version:reserved:reserved:filesystemName:quotaType:id:name:"
    "blockUsage:blockQuota:blockLimit:blockInDoubt:blockGrace:filesUsage:filesQuota:filesLimit:"
    "filesInDoubt:filesGrace:remarks:fid:filesetname:\n"
)
SHARED = Quota("/big disk", 600 * KIB, 1000 * KIB, 30, 80, is_own=False)


class Machine:
    def __init__(self, directory):
        self.directory = directory
        self.bin = directory / "bin"
        self.bin.mkdir()
        self._transport = UserTransport({"env": {"HOME": str(directory), "PATH": os.defpath}})
        self.program("quota", "exit 1")

    def program(self, name, body):
        (self.bin / name).write_text(f"#!/bin/bash\n{body}\n")
        (self.bin / name).chmod(0o755)

    def answers(self, name, arguments, text, exit_code=0):
        check = f'[ "$*" = "{arguments}" ] || exit 2'
        self.program(name, f"{check}\ncat <<'END'\n{text}\nEND\nexit {exit_code}")

    def mounts(self, kind):
        self.program("stat", f"echo {kind}")
        self.program(
            "df",
            "echo Filesystem Total Used Available Capacity Mounted on\n"
            '[ "$1" = -Pk ] && echo "big1 1000 600 350 64% /big disk" ||\n'
            '    echo "big1 80 30 50 38% /big disk"',
        )

    def read(self, *directories):
        def run(command):
            return self._transport.run(replace(command, env={"PATH": f"{self.bin}:{os.defpath}"}))

        return read_quotas(run, [str(each) for each in directories or [self.directory]])


@pytest.fixture
def machine(tmp_path):
    return Machine(tmp_path)


def test_without_a_quota_each_real_file_system_is_given_once(machine, tmp_path):
    own, devices = machine.read(tmp_path / "not yet" / "$(made)", tmp_path, "/dev")

    assert os.path.ismount(own.place)
    assert os.stat(own.place).st_dev == tmp_path.stat().st_dev
    assert own.limit_bytes == pytest.approx(shutil.disk_usage(tmp_path).total, rel=0.01)
    assert 0 < own.used_bytes <= own.limit_bytes
    assert (own.is_own, devices.place) == (False, "/dev")
    assert not (tmp_path / "not yet").exists()


@pytest.mark.parametrize(
    ("row", "expected"),
    [
        ("nfs:/home 120* 100 200 1800000000 7 0 50 0", (120 * KIB, 100 * KIB, 7, 50, True)),
        ("/dev/sda1 120 0 200 0 7 0 0 0", (120 * KIB, 200 * KIB, 7, None, True)),
        ("/dev/sda1 120 0 0 0 7 0 0 0", (600 * KIB, 1000 * KIB, 30, 80, False)),
    ],
)
def test_quota(machine, row, expected):
    machine.mounts("nfs")
    machine.answers("quota", "-w -p -v -f /big disk", QUOTA_HEADING + row, exit_code=1)
    assert machine.read() == (Quota("/big disk", *expected),)


@pytest.mark.parametrize(
    "text",
    [
        "/big disk 120* 100 200 6d23h59m 7 40 50 -",
        "/big disk\n   [120] 100 200 - 7 40 50 -\nSome errors happened when getting quota info.",
    ],
)
def test_lustre(machine, text):
    machine.mounts("lustre")
    machine.answers("lfs", "quota -q -u $UID /big disk", text)
    assert machine.read() == (Quota("/big disk", 120 * KIB, 100 * KIB, 7, 40, is_own=True),)


def test_gpfs_for_the_whole_file_system(machine):
    machine.mounts("gpfs")
    row = "mmlsquota:user:0:1:::big1:USR:1000:ada:120:100:200:8:6 days:7:0:0:0:none::::"
    machine.answers("mmlsquota", "-Y -u $UID big1", GPFS_HEADING + row)
    assert machine.read(machine.directory, machine.bin) == (
        Quota("/big disk", 120 * KIB, 100 * KIB, 7, None, is_own=True),
    )


def test_gpfs_by_the_fileset_of_each_directory(machine, tmp_path):
    machine.mounts("gpfs")
    machine.program("mmlsattr", 'echo "file name:    $2"; echo "fileset name:    ${2##*/}"')
    rows = (
        "mmlsquota:user:0:1:::big1:USR:1000:ada:1:10:20:0:none:2:0:0:0:none::1:home:\n"
        "mmlsquota:user:0:1:::big1:USR:1000:ada:3:30:40:0:none:4:5:6:0:none::2:work:"
    )
    machine.answers("mmlsquota", "-Y -u $UID big1", GPFS_HEADING + rows)
    directories = [tmp_path / name for name in ("work", "home", "other")]
    for directory in directories:
        directory.mkdir()

    assert machine.read(*directories) == (
        Quota("/big disk (work)", 3 * KIB, 30 * KIB, 4, 5, is_own=True),
        Quota("/big disk (home)", KIB, 10 * KIB, 2, None, is_own=True),
        SHARED,
    )


@pytest.mark.parametrize("kind", ["lustre", "gpfs"])
def test_a_tool_that_fails_leaves_the_file_systems_own_figures(machine, kind):
    machine.mounts(kind)
    for name in ("lfs", "mmlsattr", "mmlsquota"):
        machine.program(name, "echo Quotas are not enabled.; exit 1")
    assert machine.read() == (SHARED,)


def test_a_tool_that_hangs_is_given_up(machine):
    machine.mounts("nfs")
    machine.program("quota", "exec sleep 600")
    # Only this tool's limit is shortened, so that a slow machine does not cost the others theirs.
    machine.program(
        "timeout",
        f'[ "$3" = {quota.TOOL_SECONDS} ] && [ "$4" = quota ] && set -- 0.1 "${{@:4}}"\n'
        f'exec {shutil.which("timeout")} "$@"',
    )
    assert machine.read() == (SHARED,)


def test_a_file_system_that_does_not_answer_is_left_out(machine):
    machine.program("df", "exit 124")
    assert machine.read() == ()


def test_a_reply_that_was_cut_off_is_no_answer():
    with pytest.raises(Unreachable, match="could not be read"):
        read_quotas(lambda command: Reply(-9, b"\njobdeck-quota:space\n"), ["/home/ada"])
