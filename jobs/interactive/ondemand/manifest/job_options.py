"""Turns the bc_ and auto_ fields, and the `script` of submit.yml, into a manifest's `options`."""

import re
import shlex
from contextlib import suppress

from jobs.interactive.ondemand.manifest import fields
from jobs.interactive.ondemand.report import Location, Report, excerpt
from jobs.interactive.ondemand.source import yaml_tree
from jobs.interactive.ondemand.source.yaml_tree import RUBY, Node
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
# These are Slurm's long flags. A short one, such as -N, means another thing to each scheduler.
_FLAGS = {
    **dict.fromkeys(("--cpus-per-task", "--ntasks-per-node"), "cores"),
    "--nodes": "nodes",
    "--partition": "queue",
    "--account": "account",
    "--gpus-per-node": "gpus",
    "--mem": "memory",
    "--qos": "qos",
}
_FIELD = re.compile(r"(\w+)(?:\.to_[is]|\.strip)*|(\w+)\.blank\? \? (\d+) : \2(?:\.to_i)?")
_FORMS = {
    **dict.fromkeys(("queue", "account", "qos"), r"\S{1,200}"),
    **dict.fromkeys(("nodes", "cores"), r"[1-9][0-9]{0,5}"),
    "gpus": r"[0-9]{1,6}",
    "memory": r"[1-9][0-9]{0,5}[KMG]|[1-9][0-9]{0,2}T",
}
MAX_SECONDS = 365 * 86400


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
        value = fields.default_of(attribute).text
        if option == "time_limit":
            value = f"{value or 1}h"
        if not self._set(option, value):
            self._leave(attribute.location, value)
        if attribute.text or attribute.keys.keys() - {"value", "widget", "label"}:
            self._report.add(
                attribute.location,
                f"{name} is now the option `{option}`, and kept only its default. Users set it "
                "within the queue's limits, so have the scheduler enforce any narrower one.",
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
            text += "s"
        if node.items or node.keys or not (node.is_empty or self._set_from_fields(option, text)):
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
        option = _FLAGS.get(flag)
        if not (option and value) or option in self.typed:
            return False
        if option == "memory" and not re.search("[KMGTkmgt][Bb]?$", value):
            value += "M"
        return self._set_from_fields(option, value)

    def _set_from_fields(self, option: str, text: str) -> bool:
        """Set an option to text in which Ruby only names fields, which have their defaults."""
        names = []
        for placeholder in list(RUBY.finditer(text)):
            named = _FIELD.fullmatch(yaml_tree.ruby_of(placeholder))
            if not named or (name := named[1] or named[2]) not in self._attributes:
                return False
            default = fields.default_of(self._attributes[name]).text or named[3] or ""
            text = text.replace(placeholder[0], default)
            names.append(name)
        if not self._set(option, text):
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
