"""Turns the bc_ and auto_ fields, and the `script` of submit.yml, into a manifest's `options`."""

import re
import shlex
from contextlib import suppress

from jobs.interactive.ondemand import fields, yaml_tree
from jobs.interactive.ondemand.report import Location, Report, excerpt
from jobs.interactive.ondemand.yaml_tree import RUBY, Node
from scheduler.notation import quantities

# Each of these fields is one of the options that every app's form has.
BUILT_IN_FIELDS = {
    **dict.fromkeys(("bc_num_slots", "bc_num_nodes"), "nodes"),
    **dict.fromkeys(("bc_queue", "auto_queues"), "queue"),
    **dict.fromkeys(("bc_account", "auto_accounts"), "account"),
    "bc_num_hours": "time_limit",
    "auto_qos": "qos",
    "auto_cores": "cores",
}
_SCRIPT_KEYS = {
    "queue_name": "queue",
    "accounting_id": "account",
    "qos": "qos",
    "wall_time": "time_limit",
    "cores": "cores",
    "gpus_per_node": "gpus",
}
_FLAGS = {
    **dict.fromkeys(("-N", "--nodes"), "nodes"),
    **dict.fromkeys(("-c", "--cpus-per-task", "-n", "--ntasks", "--ntasks-per-node"), "cores"),
    **dict.fromkeys(("-p", "--partition"), "queue"),
    **dict.fromkeys(("-A", "--account"), "account"),
    **dict.fromkeys(("-t", "--time"), "time_limit"),
    **dict.fromkeys(("-G", "--gpus", "--gpus-per-node", "--gres"), "gpus"),
    "--mem": "memory",
    "--qos": "qos",
}
# Jobdeck sets these itself, and would not find the session's log or directory otherwise.
_OWN_FLAGS = ("-o", "--output", "-e", "--error", "-J", "--job-name", "-D", "--chdir", "--array")
_FIELD = re.compile(r"(\w+)(?:\.to_[is]|\.strip)*|(\w+)\.blank\? \? (\d+) : \2(?:\.to_i)?")
_FORMS = {
    **dict.fromkeys(("queue", "account", "qos"), r"\S{1,200}"),
    **dict.fromkeys(("nodes", "cores"), r"[1-9][0-9]{0,5}"),
    "gpus": r"[0-9]{1,6}",
    "memory": r"[1-9][0-9]{0,5}[KMG]|[1-9][0-9]{0,2}T",
}
MAX_SECONDS = 365 * 86400
MAX_ARGUMENTS_LENGTH = 4000


class Options:
    def __init__(self, attributes: dict[str, Node], report: Report) -> None:
        """`attributes` has each field of the form, by its id."""
        self._attributes, self._report = attributes, report
        self.typed: dict[str, str] = {}
        self.replaced: dict[str, str] = {}  # This has the option that took each field's place.
        for name, attribute in attributes.items():
            if name in BUILT_IN_FIELDS:
                self._add_built_in(name, attribute)

    def _add_built_in(self, name: str, attribute: Node) -> None:
        option = BUILT_IN_FIELDS[name]
        value = fields.default_of(attribute).plain(self._report)
        if option == "time_limit":
            value = f"{value or 1}h"
        if not self._set(option, value):
            self._leave(attribute.location, value)
        if attribute.text or {"max", "options"} & attribute.keys.keys():
            self._report.add(
                attribute.location,
                f"{name} is now the option `{option}`, which users set within the queue's limits. "
                "Have the scheduler enforce a narrower limit.",
            )

    def add_script(self, script: Node) -> None:
        for key, node in script.keys.items():
            if key == "native":
                self._add_native(node)
            elif key in _SCRIPT_KEYS:
                self._add_key(_SCRIPT_KEYS[key], node)
            elif key != "job_environment" and not node.is_empty:
                self._leave(node.location, key)

    def _add_key(self, option: str, node: Node) -> None:
        text = node.scalar or ""
        if option == "time_limit":
            if "bc_num_hours" in yaml_tree.with_tags(text):
                return
            text += "s"
        if not (node.is_empty or self._set_from_fields(option, text)):
            self._leave(node.location, node.scalar or option)

    def _add_native(self, native: Node) -> None:
        if native.keys:
            self._leave(native.location, "native")
        groups: list[tuple[Location, list[str]]] = []  # Each is a flag and its values.
        words = [(each.location, each.scalar or "") for each in native.items]
        try:
            words += [(native.location, each) for each in shlex.split(native.scalar or "")]
        except ValueError:
            self._leave(native.location, native.scalar or "")
        for location, word in words:
            # Ruby after a flag and its value may be any further flag.
            is_flag = word.startswith("-") or not groups
            if is_flag or (RUBY.match(word) and re.search("[= ]", " ".join(groups[-1][1]))):
                groups.append((location, []))
            if word:
                groups[-1][1].append(word)
        for location, group in groups:
            if group and not self._add_argument(group):
                self._leave(location, " ".join(group))

    def _add_argument(self, group: list[str]) -> bool:
        flag, value = re.split("[= ]|$", " ".join(group), maxsplit=1)
        if option := _FLAGS.get(flag):
            if flag == "--gres":
                value = "1" if value == "gpu" else value.removeprefix("gpu:")
            if option == "cores" and self.typed.get("cores", "1") != "1":
                return value == "1"
            if option == "memory" and not re.search("[KMGTkmgt][Bb]?$", value):
                value += "M"
            if self._set_from_fields(option, value, is_slurm=True):
                return True
        is_incomplete = not flag.startswith("-") or (option and not value)
        if is_incomplete or flag in _OWN_FLAGS or any(map(RUBY.search, group)):
            return False
        arguments = f"{self.typed.get('arguments', '')} {shlex.join(group)}".strip()
        if len(arguments) > MAX_ARGUMENTS_LENGTH or re.search("[“”‘’–—]", arguments):
            return False
        self.typed["arguments"] = arguments
        return True

    def _set_from_fields(self, option: str, text: str, is_slurm: bool = False) -> bool:
        """Set an option to text in which Ruby only names fields, which have their defaults."""
        names = []
        for placeholder in list(RUBY.finditer(text))[:3]:
            named = _FIELD.fullmatch(yaml_tree.ruby_of(placeholder))
            if not named or (name := named[1] or named[2]) not in self._attributes:
                return False
            default = fields.default_of(self._attributes[name]).text or named[3] or ""
            text = text.replace(placeholder[0], default)
            names.append(name)
        if option == "time_limit" and is_slurm:
            text = _slurm_time(text)
        if RUBY.search(text) or not self._set(option, text):
            return False
        self.replaced |= dict.fromkeys(names, option)
        return True

    def _set(self, option: str, text: str) -> bool:
        if not text:
            return True
        if option == "time_limit":
            with suppress(ValueError):
                if 0 < (seconds := quantities.parse_duration(text[:50])) <= MAX_SECONDS:
                    self.typed[option] = quantities.format_duration(seconds)
                    return True
            return False
        text = text.upper().removesuffix("B") if option == "memory" else text
        if not re.fullmatch(_FORMS[option], text):
            return False
        self.typed[option] = text
        return True

    def _leave(self, location: Location, text: str) -> None:
        self._report.add(
            location,
            f"{excerpt(yaml_tree.with_tags(text))} was left out of the job's options. "
            "If the job needs it, set it below `options` in manifest.yml.",
        )


def _slurm_time(text: str) -> str:
    """Return one of Slurm's time limits in seconds, or the text itself if it is none."""
    found = re.fullmatch(r"(?:([0-9]{1,4})-)?([0-9]{1,6}(?::[0-9]{1,2}){0,2})", text)
    if not found:
        return text
    numbers = [int(each) for each in found[2].split(":")]
    units = (3600, 60, 1) if found[1] or len(numbers) == 3 else (60, 1)
    seconds = sum(number * unit for number, unit in zip(numbers, units, strict=False))
    return f"{int(found[1] or 0) * 86400 + seconds}s"
