"""What `Transport.run` promises, on this machine and over SSH."""

import os
from concurrent.futures import ThreadPoolExecutor

import psutil
import pytest

from scheduler.model.commands import Command, Reply
from scheduler.model.errors import Refused, Unreachable
from tests.support.waiting import wait_for

AWKWARD = ("", "a b", "it's", '"$HOME"', "`id`", "a\nb", "!!", "*", "\\", "}", "温度", "caf\udce9")

each_shell = pytest.mark.parametrize("shell", ["bash", "zsh", "tcsh", "fish"])
both_ways = pytest.mark.parametrize("fresh_login", [False, True], ids=["remembered", "fresh"])


def sh(script, **options):
    return Command(("bash", "-c", script), **options)


@each_shell
@both_ways
def test_reply_is_the_commands_own_whatever_the_profile_prints(account, fresh_login):
    command = sh("printf 'out\\377'; printf err >&2; exit 3", fresh_login=fresh_login)
    assert account.transport.run(command) == Reply(3, b"out\xff", b"err")


@each_shell
@both_ways
def test_arguments_and_variables_arrive_unchanged(account, fresh_login):
    script = 'printf "%s\\0" "$@" "$TEXT"'
    command = Command(
        ("sh", "-c", script, "sh", *AWKWARD), {"TEXT": "".join(AWKWARD)}, fresh_login=fresh_login
    )
    words = account.transport.run(command).stdout.split(b"\0")[:-1]
    assert words == [os.fsencode(word) for word in (*AWKWARD, "".join(AWKWARD))]


@each_shell
@both_ways
def test_environment_is_the_logins_and_not_the_portals(account, fresh_login, monkeypatch):
    monkeypatch.setenv("DATABASE_URL", "postgres://secret")
    text = account.transport.run(Command(("env",), fresh_login=fresh_login)).text
    expected = {"SITE=oakley", f"HOME={account.home}", f"USER={account.user.pw_name}"}
    assert expected <= set(text.splitlines())
    assert "DATABASE_URL" not in text
    assert "JOBDECK_" not in text


@each_shell
def test_fresh_login_has_the_profiles_umask(account):
    assert account.transport.run(sh("umask", fresh_login=True)).text == "0007\n"


def test_fresh_login_passes_on_exported_functions(account):
    assert account.transport.run(sh("module load gcc", fresh_login=True)).text == "loaded gcc\n"


def test_profile_runs_once_for_many_commands(account):
    (account.home / ".bash_profile").write_text("echo run >> ~/logins\n")
    for _ in range(3):
        account.transport.run(Command(("true",)))
    assert (account.home / "logins").read_text() == "run\n"


def test_programs_are_found_on_the_logins_path_then_the_extra_path(account):
    for name in ("bin/send-job", "extra/send-job", "extra/list-jobs"):
        program = account.home / name
        program.parent.mkdir(exist_ok=True)
        program.write_text(f"#!/bin/sh\necho {name}\n")
        program.chmod(0o755)
    command = sh("send-job; list-jobs", extra_path=f"{account.home}/extra")
    assert account.transport.run(command).text == "bin/send-job\nextra/list-jobs\n"


def test_command_starts_in_its_directory(account):
    directory = account.home / "Müller's run"
    directory.mkdir()
    reply = account.transport.run(Command(("pwd",), directory=str(directory)))
    assert reply.text == f"{directory}\n"


def test_missing_directory_or_program_is_named(account):
    reply = account.transport.run(Command(("pwd",), directory=f"{account.home}/gone"))
    assert (reply.exit_code, reply.stdout) == (127, b"")
    assert "gone is missing" in reply.complaint
    assert "qfoo was not found" in account.transport.run(Command(("qfoo",))).complaint


def test_nul_in_an_argument_is_refused(account):
    with pytest.raises(Refused, match="NUL"):
        account.transport.run(Command(("echo", "1\x002")))


def test_command_that_reads_its_input_does_not_hang(account):
    assert account.transport.run(Command(("cat",))) == Reply(0)


def test_long_output_on_both_streams(account):
    reply = account.transport.run(sh("head -c 5000000 /dev/zero >&2; head -c 6000000 /dev/zero"))
    assert (len(reply.stdout), len(reply.stderr)) == (6_000_000, 5_000_000)


@both_ways
def test_command_past_its_time_limit_is_killed_with_its_children(account, fresh_login):
    script = "sleep 600 & echo $! > ~/pid; while sleep 0.1; do echo busy; done"
    with pytest.raises(Unreachable, match="no answer within 2 s"):
        account.transport.run(sh(script, timeout_seconds=2, fresh_login=fresh_login))

    def child_has_ended():
        try:
            return psutil.Process(int((account.home / "pid").read_text())).status() == "zombie"
        except psutil.NoSuchProcess:
            return True

    wait_for(child_has_ended)
    assert account.transport.run(Command(("true",))) == Reply(0)


def test_profile_that_exits_is_reported(account):
    (account.home / ".bash_profile").write_text("echo Account suspended >&2; exit 1\n")
    with pytest.raises(Unreachable, match="Account suspended"):
        account.transport.run(Command(("true",)))


def test_threads_get_their_own_replies(account):
    def echo(number):
        return int(account.transport.run(Command(("echo", str(number)))).text)

    with ThreadPoolExecutor(16) as threads:
        assert list(threads.map(echo, range(48))) == list(range(48))
