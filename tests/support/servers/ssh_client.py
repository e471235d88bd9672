"""The real `ssh`, with a directory of the test's in place of ~/.ssh. ssh itself ignores $HOME."""

import os
import shlex
import shutil

SSH = shutil.which("ssh") or "ssh"


def ssh_command(directory, settings=None):
    """Return the start of a command line that reads `config`, the key and `known_hosts` there."""
    settings = settings or directory / "settings"
    settings.write_text(
        f"Include {directory}/config\n"
        "Match all\n"
        f"    IdentityFile {directory}/id_ed25519\n"
        f"    UserKnownHostsFile {directory}/known_hosts\n"
        "    GlobalKnownHostsFile none\n"
    )
    return (SSH, "-F", str(settings))


def path_with_ssh(home):
    """Return a PATH whose `ssh` takes `home` for the user's home."""
    program = home.parent / "ssh-client/ssh"
    program.parent.mkdir(exist_ok=True)
    if not program.exists():
        command = shlex.join(ssh_command(home / ".ssh", program.parent / "settings"))
        program.write_text(f'#!/bin/sh\nexec {command} "$@"\n')
        program.chmod(0o755)
    return f"{program.parent}:{os.environ['PATH']}"
