"""Reads what submit.yml says about how the app runs: its kind, and the commands that come first."""

import re
from shlex import quote

from jobs.interactive.ondemand.report import Report, excerpt
from jobs.interactive.ondemand.scripts import expressions
from jobs.interactive.ondemand.scripts.expressions import Values
from jobs.interactive.ondemand.source import yaml_tree
from jobs.interactive.ondemand.source.yaml_tree import RUBY, Node

# Jobdeck chooses the host and the port, and has a VNC server and a client of its own.
_NOT_NEEDED = re.compile(r"conn_params|set_host|m(in|ax)_port|passwd_size|websockify_\w+")
_REPLACE_STEPS = re.compile(
    r"(before|after|clean)_(script|file)|run_script|script_file|bash_helpers"
)


def is_desktop(submit: Node) -> bool:
    return submit["batch_connect"]["template"].text.startswith("vnc")


def setup_of(submit: Node, values: Values, report: Report) -> list[str]:
    """Return the lines of the start script that run before the app's own scripts."""
    submit.report_other_keys(("batch_connect", "script"), report)
    for section in (submit["batch_connect"], submit["script"], submit["script"]["job_environment"]):
        if not (section.keys or section.is_empty):
            report.add(section.location, "This has no plain keys, so it was left out.")
    lines = []
    for name, node in submit["script"]["job_environment"].keys.items():
        word = _as_word(node.scalar or "", values)
        if word is not None and re.fullmatch(r"[A-Za-z_][A-Za-z0-9_]*", name):
            lines.append(f"export {name}={word}")
        else:
            report.refuse_start(node.location, f"Set the variable {excerpt(name)} in start.sh.")
    for key, node in submit["batch_connect"].keys.items():
        if key == "template":
            _check_kind(node, report)
        elif key == "script_wrapper":
            lines += _wrapper(node, report)
        elif _REPLACE_STEPS.fullmatch(key):
            report.refuse_start(node.location, f"Move what {key} does to the scripts in template/.")
        elif not _NOT_NEEDED.fullmatch(key):
            report.add(
                node.location,
                f"{excerpt(key)} was left out. Add what it did to start.sh, if needed.",
            )
    return lines


def _check_kind(kind: Node, report: Report) -> None:
    if kind.text == "vnc_container":
        report.refuse_start(
            kind.location, "Give the container's image as the default of `environment`."
        )
    elif kind.text not in ("basic", "vnc"):
        report.refuse_start(
            kind.location,
            "The kind of app is neither basic nor vnc. Make sure that it serves HTTP on $port.",
        )


def _wrapper(wrapper: Node, report: Report) -> list[str]:
    """Return the commands before the `%s` that stands for the app, if nothing surrounds that."""
    *before, last = wrapper.text.strip().split("\n")
    commands = "\n".join(before)
    if last.strip() == "%s" and not re.search(r"<<|%|[\\|&]$", commands):
        return before
    report.refuse_start(wrapper.location, "Write what script_wrapper does in start.sh.")
    return []


def _as_word(text: str, values: Values) -> str | None:
    """Return a value of submit.yml, where Ruby names a field by its bare id, as a shell word."""
    word, at = "", 0
    for placeholder in RUBY.finditer(text):
        value = expressions.value_of(f"context.{yaml_tree.ruby_of(placeholder)}", values)
        if value is None:
            return None
        if at < placeholder.start():
            word += quote(text[at : placeholder.start()])
        word += quote(value) if isinstance(value, str) else f'"{value.expansion}"'
        at = placeholder.end()
    return word + quote(text[at:]) if text[at:] else word
