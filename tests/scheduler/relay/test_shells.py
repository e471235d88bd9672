"""How a terminal's shell starts and ends."""

import os
import shutil
from pathlib import Path

import psutil
import pytest

from scheduler import terminals
from scheduler.model.commands import Command
from scheduler.model.errors import Unreachable
from scheduler.relay import launch
from scheduler.relay.remote.socket_directory import PREFIX
from tests.support.session.requirements import need_program, need_test_users, need_tool
from tests.support.waiting import has_ended, wait_for

PROFILES = {"bash": ".bash_profile", "zsh": ".zshrc", "tcsh": ".login"}


@pytest.mark.parametrize("shell", PROFILES)
def test_login_shell_starts_where_it_was_asked_although_its_profile_leaves(
    account, shell, open_terminal
):
    with (account.home / PROFILES[shell]).open("a") as profile:
        profile.write("cd /\n")
    directory = account.home / os.fsdecode(b"it's $(id) \xc3\xa9 \xff")
    directory.mkdir()
    account.give(account.home)

    viewer = open_terminal(account.transport, directory=str(directory)).attach()

    pid, rest = viewer.ask("$$ $SITE $TERM $COLORTERM").split(" ", 1)
    assert rest == "oakley xterm-256color truecolor"
    process = psutil.Process(int(pid))
    assert (process.cwd(), process.uids().real) == (str(directory), account.user.pw_uid)
    assert process.cmdline()[0] == f"-{shell}"
    assert b"Welcome to Oakley" in viewer.output


@pytest.mark.parametrize("shell", ["fish"])
def test_fish_starts_where_it_was_asked_too(account, open_terminal):
    with (account.home / ".config/fish/config.fish").open("a") as profile:
        profile.write("cd /\n")
    (directory := account.home / "it's $(id) \\ é").mkdir()
    account.give(account.home)

    open_terminal(account.transport, directory=str(directory)).attach().type("touch $SITE\r")

    wait_for((directory / "oakley").exists)


@pytest.mark.parametrize(
    ("profile", "answer"),
    [
        ("until [ -e ~/go ]; do sleep 0.05; done; cd /", ""),
        ("read -p 'Agree? '; cd /", "yes\r"),
        ("cd /; read -sn1 -p 'Agree? ' key; [ $key = y ] || exit", "y"),
        ("cd /; zsh -f", ""),
    ],
)
def test_first_command_runs_in_the_directory_although_the_profile_is_slow_or_asks(
    profile, answer, local, tmp_path, open_terminal
):
    need_program("zsh")
    (tmp_path / ".bash_profile").write_text(f"{profile}\n")
    terminal = open_terminal(local, directory="/usr")
    viewer = terminal.attach(name="tab")
    if answer:
        viewer.expect("Agree")
        viewer.type(answer)
        viewer.expect("JOBDECK_DIRECTORY")

    viewer.type("echo at $PWD.\r")
    wait_for(lambda: viewer.read() or viewer.message_with("count")["count"] > len(answer))
    (tmp_path / "go").touch()

    assert viewer.expect(r"at (/\w*)\.")[1] == b"/usr"


def test_first_viewer_gets_the_profiles_query_and_later_ones_do_not(local, tmp_path, open_terminal):
    (tmp_path / ".bash_profile").write_text("printf '\\e[6n'; touch asked; read -sdR place\n")
    terminal = open_terminal(local)
    wait_for((tmp_path / "asked").exists)

    first = terminal.attach()
    first.expect(r"\x1b\[6n")
    first.type("\x1b[1;1R")

    later = terminal.attach()
    later.expect("[$#] ")
    assert later.ask("${place#??}") == "1;1"
    assert b"[6n" not in later.output


def test_new_terminal_has_no_variable_that_was_since_taken_out_of_bashrc(account, open_terminal):
    (account.home / ".bash_profile").write_text(". ~/.bashrc\n")
    (account.home / ".bashrc").write_text("export OLD=set PATH=/old:$PATH\n")
    assert open_terminal(account.transport).attach().ask("$OLD") == "set"

    (account.home / ".bashrc").write_text("")

    assert open_terminal(account.transport).attach().ask("$OLD${PATH%%/old*}|")[0] == "/"


def test_pty_host_is_not_called_python_and_makes_its_deleted_socket_again(local, open_terminal):
    terminal = open_terminal(local)
    host = psutil.Process(int(terminal.attach().ask("$PPID")))
    assert "python" not in host.name()

    shutil.rmtree(directory := Path(PREFIX + terminal.address.key))
    wait_for((directory / "socket").exists)

    assert terminal.attach().ask("$PPID") == str(host.pid)


def test_nothing_is_typed_if_the_profile_stays_or_starts_tmux(local, tmp_path, open_terminal):
    (tmp_path / "work").mkdir()
    plain = open_terminal(local, directory=str(tmp_path / "work")).attach()
    assert plain.ask("$PWD") == str(tmp_path / "work")

    tmux = f"{need_program('tmux')} -S {tmp_path}/tmux"
    (tmp_path / ".bash_profile").write_text(f'[ "$TMUX" ] || {{ cd /; exec {tmux}; }}\n')
    inside = open_terminal(local, directory=str(tmp_path / "work")).attach()
    inside.expect(r"\[0\]")
    inside.type('echo "in $((6 * 7)) ${TMUX%%,*}"\r')
    inside.expect(f"in 42 {tmp_path}/tmux")
    inside.type("exit\r")

    assert inside.message_with("exit_code")["exit_code"] == 0
    assert b"JOBDECK_DIRECTORY" not in plain.output + inside.output


def test_command_runs_on_the_pty_after_a_login_and_its_end_is_kept(account, open_terminal):
    script = 'read -r word; echo "$word $SITE $GIVEN $(stty size)"; exit 3'
    command = Command(("bash", "-c", script), env={"GIVEN": "温度"})
    terminal = open_terminal(account.transport, command=command, cols=100, rows=30)
    first = terminal.attach()
    first.type("typed\r")
    first.expect("typed oakley 温度 30 100")
    assert first.message_with("exit_code")["exit_code"] == 3

    later = terminal.attach()
    assert later.message_with("exit_code")["exit_code"] == 3
    assert b"typed oakley" in later.output


def test_shell_has_none_of_the_portals_variables_and_default_signals(
    local, monkeypatch, open_terminal
):
    monkeypatch.setenv("DATABASE_URL", "secret")
    viewer = open_terminal(local, variables={"SLURM_CONF": "/a b"}).attach()

    assert viewer.ask("$DATABASE_URL|$SLURM_CONF|$(trap -p PIPE CHLD HUP)") == "|/a b|"
    descriptors = Path(f"/proc/{viewer.ask('$$')}/fd")
    assert {os.readlink(each)[:9] for each in descriptors.glob("[0-9]")} == {"/dev/pts/"}


def test_closing_ends_the_shell_and_its_programs_but_not_those_under_nohup(local, open_terminal):
    terminal = open_terminal(local)
    viewer = terminal.attach()
    viewer.type("sleep 600 &\r")
    plain = viewer.ask("$!")
    viewer.type("nohup sleep 600 &>/dev/null &\r")
    kept, shell, host = viewer.ask("$! $$ $PPID").split()
    wait_for(lambda: psutil.Process(int(kept)).name() == "sleep")

    terminals.close(local, terminal.address)

    wait_for(lambda: all(map(has_ended, (plain, shell, host))))
    assert not has_ended(kept)
    psutil.Process(int(kept)).kill()
    assert not Path(PREFIX + terminal.address.key).exists()
    with pytest.raises(terminals.Gone) as gone:
        terminal.status()
    assert not gone.value.was_idle


def test_only_a_forgotten_terminal_in_which_nothing_runs_is_closed(local, open_terminal):
    lines = {"foreground": "sleep 600", "background": "sleep 600 &", "replaced": "exec sleep 600"}
    lines["detached"] = "(while kill -0 $$; do sleep 0.5; done &)"
    kept = {name: open_terminal(local, idle_seconds=1) for name in [*lines, "watched"]}
    viewers = {name: terminal.attach() for name, terminal in kept.items()}
    for name, line in lines.items():
        viewers[name].type(f"echo $((6 * 7)); {line}\r")
        viewers[name].expect("42")
        viewers[name].close()

    forgotten = open_terminal(local, idle_seconds=2)
    viewer = forgotten.attach()
    shell = viewer.ask("$$")
    viewer.close()
    wait_for(lambda: has_ended(shell))

    with pytest.raises(terminals.Gone) as gone:
        forgotten.status()
    assert gone.value.was_idle
    programs = {name: terminal.status().program for name, terminal in kept.items()}
    assert programs == {
        "foreground": "sleep",
        "background": "",
        "replaced": "sleep",
        "detached": "",
        "watched": "",
    }


def test_socket_is_private_and_a_strangers_is_not_used(local, open_terminal):
    need_test_users()
    terminal = open_terminal(local)
    directory = Path(PREFIX + terminal.address.key)
    assert directory.stat().st_mode & 0o777 == 0o700

    os.chown(directory, 12345, -1)
    with pytest.raises(terminals.Gone):
        terminal.status()
    os.chown(directory, os.getuid(), -1)
    assert terminal.status().exit_code is None


def test_login_node_without_python_is_named_as_the_cause(local, monkeypatch):
    monkeypatch.setattr(launch, "PYTHONS", ("no-such-python",))
    local.python = None

    with pytest.raises(Unreachable, match=r"need Python 3\.6 or later"):
        terminals.try_out(local)


def test_relay_runs_on_the_oldest_python_in_the_c_locale(
    local, tmp_path, monkeypatch, open_terminal
):
    local.python = need_tool("conda/bin/python3.6")
    monkeypatch.setenv("LANG", "C")
    (tmp_path / "温度").mkdir()
    (tmp_path / ".bash_profile").write_text("cd /\n")
    terminal = open_terminal(local, directory=str(tmp_path / "温度"))
    viewer = terminal.attach(name="tab")

    assert viewer.ask("$(readlink /proc/$PPID/exe)").endswith("python3.6")
    assert terminal.status().directory == "~/温度"
    viewer.type("exit\r")
    assert viewer.message_with("exit_code")["ended_by_user"]
