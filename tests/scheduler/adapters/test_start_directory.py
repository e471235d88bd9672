"""A shell in a job starts where it was asked to, and is otherwise an ordinary login shell."""

import os

import pytest

from scheduler.adapters.shared.capabilities import shells
from scheduler.model.commands import Command
from scheduler.model.requests import JobOptions
from tests.scheduler.adapters.test_live_shells import user  # noqa: F401
from tests.support.session.requirements import need_program
from tests.support.system.terminal import Terminal

FILES = {
    "bash": (".bash_profile", ".bash_login", ".profile", ".bashrc"),
    "zsh": (".zshenv", ".zprofile", ".zshrc", ".zlogin"),
}
STATE = {
    "bash": "shopt; set -o; echo $HISTFILE; env",
    "zsh": "setopt; echo $precmd_functions $HISTFILE; env",
}


@pytest.fixture
def home(tmp_path):
    (tmp_path / "tmp").mkdir()
    (tmp_path / "work").mkdir()
    return tmp_path


def start(shell, home, script, **variables):
    env = {"PATH": "/usr/bin:/bin", "HOME": str(home), "TMPDIR": str(home / "tmp")}
    env |= {"SHELL": need_program(shell), **variables}
    return Terminal(Command(("bash", "-c", script)), {"env": env, "cwd": home / "work"})


@pytest.mark.parametrize(
    ("shell", "file", "profile"),
    [
        ("bash", ".bash_profile", "cd /; PROMPT_COMMAND=true; return"),
        ("bash", ".profile", "cd /"),
        ("zsh", ".zshenv", "cd /"),
        ("zsh", ".zlogin", "cd /; precmd() { true; }"),
        ("fish", ".config/fish/config.fish", "cd /"),
        ("tcsh", ".login", 'cd /\nif ($?JOBDECK_DIRECTORY) cd "$JOBDECK_DIRECTORY"'),
    ],
)
def test_shell_goes_back_once_after_its_profile_has_left(shell, file, profile, home):
    (home / file).parent.mkdir(parents=True, exist_ok=True)
    (home / ".local/share/fish/generated_completions").mkdir(parents=True)  # or fish makes them
    (home / file).write_text(f"{profile}\n")
    directory = home / os.fsdecode(b'it\'s "$(id)" [a]* !b \xff')
    directory.mkdir()

    with start(shell, home, shells.shell_script(str(directory)), LANG="C.UTF-8") as terminal:
        terminal.type("touch first\rcd\rtouch second\rexit\r")
        assert terminal.exit_code() == 0

    assert [*home.rglob("first"), *home.rglob("second")] == [directory / "first", home / "second"]
    assert not [name for name in os.listdir(home / "tmp") if not name.startswith("fish.")]


@pytest.mark.parametrize("shell", FILES)
@pytest.mark.parametrize("has_own_variables", [False, True])
def test_shell_is_like_any_login_shell(shell, has_own_variables, home):
    (home / "own").mkdir()
    for file in (*FILES[shell], *(f"own/{name}" for name in FILES[shell])):
        (home / file).write_text(f'export READ="$READ {file}"\n')
    own = {"ENV": "mine", "ZDOTDIR": str(home / "own")} if has_own_variables else {}

    def state_after(script):
        with start(shell, home, script, **own) as terminal:
            terminal.type(f"{{ {STATE[shell]}; }} > ~/state; exit\r")
            assert terminal.exit_code() == 0
        return set((home / "state").read_text().splitlines())

    differences = state_after(shells.shell_script(None)) ^ state_after('exec "$SHELL" -l')
    assert differences == {f"JOBDECK_DIRECTORY={home}/work"}


@pytest.mark.parametrize("shell", FILES)
def test_shell_opens_where_no_temporary_file_can_be_made(shell, home):
    (home / FILES[shell][0]).write_text("export READ=yes\n")
    with start(shell, home, shells.shell_script("/usr"), TMPDIR="/nowhere") as terminal:
        assert terminal.answer("echo $READ; pwd") == "yes\n/usr"


@pytest.mark.parametrize("user", ["slurm", "local"], indirect=True)
def test_interactive_job_starts_in_its_directory_although_the_profile_leaves(user):  # noqa: F811
    home = user.account.directory / "home"
    home.mkdir()
    (home / ".bash_profile").write_text("cd /; export READ=yes\n")
    command = user.shells.interactive_job(JobOptions(), "shell-1", user.directory)

    terminal = user.open(command, HOME=str(home), SHELL="/bin/bash")

    terminal.prompt()
    assert terminal.answer("echo $READ; pwd") == f"yes\n{user.directory}"
