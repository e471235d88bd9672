"""Turns OnDemand's form into a manifest's parameters, and the variables that the scripts get."""

import re
from shlex import quote
from typing import Any

from jobs.composer.parameters import declarations
from jobs.interactive.catalog.declarations import STANDARD_NAMES
from jobs.interactive.ondemand.manifest import fields
from jobs.interactive.ondemand.manifest.fields import Field
from jobs.interactive.ondemand.manifest.job_options import BUILT_IN_FIELDS, Options
from jobs.interactive.ondemand.report import Report, excerpt
from jobs.interactive.ondemand.scripts.expressions import OF_EVERY_APP, Value, Variable
from jobs.interactive.ondemand.source.yaml_tree import Node
from scheduler.app_host.job_files import VARIABLES
from scheduler.model.errors import TooLarge

MAX_FIELDS = 300
_MAX_OWN_PARAMETERS = declarations.MAX_PARAMETERS - len(STANDARD_NAMES)
# A parameter called `listen` would let its value take the app out of its private network.
_TAKEN_NAMES = (
    *(*VARIABLES, *STANDARD_NAMES, *declarations.RESERVED, "listen"),
    *("host", "password", "staged_root", "start_dir", "http_proxy", "https_proxy"),
)
_CLUSTER_FIELDS = ("cluster", "auto_batch_clusters")  # Every app's form asks for the cluster.
_NOT_NEEDED = {
    "bc_email_on_started": "Jobdeck itself says when an app is ready",
    "bc_vnc_resolution": "a desktop is fitted to the window",
    "bc_vnc_idle": "every app has the field `idle_minutes`",
}
_DIRECTORY = re.compile(r"(work|working|start|startup)_?(dir|directory)")
_LIST = re.compile(r"(^|_)(args|arguments|flags|options|opts|params|modules)$")
_SHELL_VARIABLE = re.compile(r"(?:\$\{?|\bfor |\bread (?:-\w )?)(\w+)|(?<![\w.-])(\w+)\+?=")


def attributes_of(form: Node, report: Report) -> dict[str, Node]:
    """Return the attribute of each field that the form lists. Others have no value in OnDemand."""
    if len(form["form"].items) > MAX_FIELDS:
        raise TooLarge(f"{form['form'].location} lists more than {MAX_FIELDS} fields.")
    return {
        name: form["attributes"].keys.get(name) or Node(each.location)
        for each in form["form"].items
        if (name := each.text)
    }


class Form:
    def __init__(
        self,
        attributes: dict[str, Node],
        options: Options,
        scripts: str,
        submit: str,
        report: Report,
    ) -> None:
        """`scripts` is the text that may use a value as the app runs, and `submit` for its job."""
        self.parameters: dict[str, dict[str, Any]] = {}
        self.values: dict[str, Value] = dict(OF_EVERY_APP)
        self.setup: list[str] = []  # These lines of the start script make the values OnDemand's.
        self._options, self._report = options, report
        self._used = {each.lower() for each in re.findall(r"context\.(\w+)", scripts)}
        self._in_submit = set(re.findall(r"\w+", submit))
        self._taken = {*_TAKEN_NAMES, *("".join(each) for each in _SHELL_VARIABLE.findall(scripts))}
        self._set_by_choices = {
            key.removeprefix("data-set-").replace("-", "_")
            for attribute in attributes.values()
            for key, _ in fields.extras_of(attribute)
            if key.startswith("data-set-")
        }
        for name, attribute in attributes.items():
            if name in _CLUSTER_FIELDS:
                if attribute.scalar or attribute.keys.keys() & {"value", "options"}:
                    report.add(
                        attribute.location,
                        "This choice of clusters was left out. To offer only one, set `host`.",
                    )
            elif name not in BUILT_IN_FIELDS:
                self._add(name, attribute)

    def _add(self, name: str, attribute: Node) -> None:
        if attribute.scalar is not None or attribute["widget"].text == "hidden_field":
            value = fields.default_of(attribute)
            # A script that uses a value that is not known here is reported on that line.
            if value.scalar is not None and not (value.has_ruby or name in self._set_by_choices):
                self._define(name, value.text)
        elif reason := self._why_left_out(name, attribute):
            self._report.add(attribute.location, f"The field {excerpt(name)} {reason}")
        elif not (_DIRECTORY.fullmatch(name) and self._add_directory(name, attribute)):
            self._add_field(name, attribute)

    def _why_left_out(self, name: str, attribute: Node) -> str:
        if name in _NOT_NEEDED:
            return f"was left out, because {_NOT_NEEDED[name]}."
        if attribute["widget"].text == "password_field":
            return (
                "was left out, because Jobdeck stores and shows a form's answers. "
                "Have the script read the password from a private file."
            )
        if name.startswith("global_") or (
            name.startswith("auto_") and not attribute["widget"].text
        ):
            return "is defined outside the app. Add it to manifest.yml if the script needs it."
        is_for_job = name in self._in_submit and name.lower() not in self._used
        if is_for_job and (option := self._options.replaced.get(name)):
            return f"is now the option `{option}`, and kept only its default."
        if is_for_job:
            return (
                "was left out, because only submit.yml used it. Users choose the job's options "
                "in the form, so set their defaults below `options`."
            )
        if len(self.parameters) >= _MAX_OWN_PARAMETERS:
            return f"was left out, because a form has {_MAX_OWN_PARAMETERS} at most. Join some."
        return ""

    def _define(self, name: str, value: Value) -> None:
        self.values[f"context.{name}"] = self.values[f"context.{name.lower()}"] = value

    def _variable_name(self, name: str) -> str:
        """Return a name for a field's variable that neither Jobdeck nor a script uses."""
        plain = re.sub("[^a-z0-9_]", "_", name.lower())[:40]
        if plain in self._taken or not plain[0].isalpha() or plain.startswith("jobdeck_"):
            plain = f"form_{plain}"[:40]
        chosen, number = plain, 1
        while chosen in self._taken:
            number += 1
            chosen = f"{plain[:35]}_{number}"
        self._taken.add(chosen)
        return chosen

    def _add_directory(self, name: str, attribute: Node) -> bool:
        """Let the standard field “Start in” take the place of a field for the same purpose."""
        default = re.sub(r"^\$\{?HOME\b\}?", "~", attribute["value"].text)
        is_text = attribute["widget"].text in ("", "text_field", "path_selector")
        is_plain = re.fullmatch(r"([~/][\w/. -]{0,400})?", default)
        if "directory" in self.parameters or not (is_text and is_plain):
            return False
        self.parameters["directory"] = {"default": default, "optional": "yes"}
        self._define(name, Variable("start_dir", f"context.{name}"))
        return True

    def _add_field(self, name: str, attribute: Node) -> None:
        field = fields.read(name, attribute, self._report)
        variable = self._variable_name(name)
        self.parameters[variable] = field.keys
        choices = tuple(field.choices.values())
        is_list = bool(_LIST.search(name) or re.search(r"^-|\s", field.default))
        is_one_word = field.is_path or "type" in field.keys
        self._define(
            name,
            Variable(
                variable,
                f"context.{name}",
                can_be_empty=field.can_be_empty,
                is_integer=field.is_integer,
                is_list=_has_spaces(choices) if choices else is_list and not is_one_word,
                is_free_text=not (choices or is_one_word),
                choices=choices or None,
            ),
        )
        self.setup += _labels_to_values(variable, field)
        if field.is_path:
            self.setup.append(f"expand_home {variable}")
        if option := self._options.replaced.get(name):
            self._report.add(
                attribute.location,
                f"The script gets ${variable}, but the job gets the option `{option}`. "
                "Have the script ask the scheduler, and delete the field.",
            )
        elif name in self._in_submit:
            self._report.add(
                attribute.location,
                f"${variable} no longer changes the job's options. Say in its help what to choose.",
            )


def _labels_to_values(variable: str, field: Field) -> list[str]:
    """Return the commands that replace a chosen label by the value that the scripts expect."""
    branches = [
        f"    {_as_pattern(label)}) {variable}={quote(value)} ;;"
        for label, value in field.choices.items()
        if value != label
    ]
    return [f"case ${variable} in", *branches, "esac"] if branches else []


def _has_spaces(values: tuple[str, ...]) -> bool:
    return any(len(each.split()) > 1 for each in values)


def _as_pattern(label: str) -> str:
    return "'esac'" if label == "esac" else quote(label)
