"""Turns a command into a bash script. This is where arguments are quoted.

The script is for bash, not sh, because dash drops exported functions such as `module`.
"""

import re
from shlex import join, quote

from scheduler.model.commands import NOT_STARTED, Command
from scheduler.model.errors import Refused


def script_for(command: Command) -> str:
    """Return a script that executes the command, with no input."""
    return _executing(command, "</dev/null")


def on_terminal(command: Command) -> str:
    """Return a script that logs in and then executes the command, with its terminal as input."""
    return in_login_shell(_executing(command, "<&1"))


def _executing(command: Command, redirection: str) -> str:
    lines = [f"export {quote(f'{name}={value}')}" for name, value in command.env.items()]
    if command.extra_path:
        lines.append(f'export PATH="$PATH":{quote(command.extra_path)}')
    if command.directory:
        missing = f"The directory {command.directory} is missing or cannot be entered."
        lines.append(_or_fail(f"builtin cd -- {quote(command.directory)}", missing))
    program = command.argv[0]
    lines.append(_or_fail(f"type -P -- {quote(program)}", f"The program {program} was not found."))
    lines.append(f"exec {join(command.argv)} {redirection}")
    script = "\n".join(lines) + "\n"
    if "\0" in script:  # bash would drop it, and run a different command.
        raise Refused("A command cannot contain a NUL character.")
    return script


def in_login_shell(script: str) -> str:
    """Return a script that runs `script` after the user's login, whatever their shell is.

    tcsh accepts -l only as its sole argument and quotes differently, so the login shell gets one
    fixed line on its input, and the script is passed in a variable.
    """
    carried = quote(_in_ascii(f"unset JOBDECK_SCRIPT\n{script}"))
    handover = quote("""exec bash -c 'eval "$JOBDECK_SCRIPT"'""")
    return f'export JOBDECK_SCRIPT={carried}\necho {handover} | "${{SHELL:-bash}}" -l\n'


def _in_ascii(script: str) -> str:
    """Without a locale, fish would encode a variable's other bytes a second time."""
    if script.isascii():
        return script
    escaped = re.sub(
        rb"[\\'\x80-\xff]",
        lambda byte: b"\\x%02x" % ord(byte[0]),
        script.encode(errors="surrogateescape"),
    )
    return f"eval $'{escaped.decode()}'"


def _or_fail(test: str, message: str) -> str:
    return f"{test} &>/dev/null || {{ printf %s {quote(message)} >&2; exit {NOT_STARTED}; }}"
