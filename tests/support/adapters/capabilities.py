"""Changes what an adapter declares or can do, and spells its shell commands as pages do."""

import base64
import re
from dataclasses import replace

from scheduler.adapters.capabilities import Shells
from scheduler.model.commands import command_line


def declare(monkeypatch, adapter, group, **facts):
    """Change some facts in one group of the adapter's declarations, such as "timing"."""
    monkeypatch.setattr(adapter, group, replace(getattr(adapter, group), **facts))


def give_capability(monkeypatch, adapter, implementation):
    """Make the adapter use this class, instead of any that it has of the same kind."""
    monkeypatch.setattr(adapter, "capabilities", (implementation, *adapter.capabilities))


def take_capability(monkeypatch, adapter, kind):
    others = tuple(each for each in adapter.capabilities if not issubclass(each, kind))
    monkeypatch.setattr(adapter, "capabilities", others)


def shell_line(adapter, job):
    return command_line(adapter.implementation(Shells).shell_to_paste(job))


def interactive_line(adapter, options):
    return command_line(adapter.implementation(Shells).interactive_job_to_paste(options))


def over_ssh(command):
    """Return the node to which a shell's command leads, and the script that it runs there."""
    *ssh, node, line = command.argv
    assert {"ssh", "-tt"} <= set(ssh)
    return node, base64.b64decode(re.search(r"echo (\S+) \| base64", line)[1]).decode()
