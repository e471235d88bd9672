"""Turns OnDemand's form into a manifest's parameters, and the variables that the scripts get."""

import re
from shlex import quote
from typing import Any

from jobs.composer.parameters import declarations
from jobs.interactive.catalog.declarations import MAX_IDLE_MINUTES, STANDARD_NAMES
from jobs.interactive.ondemand import fields
from jobs.interactive.ondemand.expressions import OF_EVERY_APP, Value, Variable
from jobs.interactive.ondemand.fields import Field
from jobs.interactive.ondemand.job_options import BUILT_IN_FIELDS, Options
from jobs.interactive.ondemand.report import Report, excerpt
from jobs.interactive.ondemand.yaml_tree import Node
from scheduler.app_host.job_files import VARIABLES
from scheduler.model.errors import TooLarge

MAX_FIELDS = 300
_MAX_OWN_PARAMETERS = declarations.MAX_PARAMETERS - len(STANDARD_NAMES)
# A parameter called `listen` would let its value take the app out of its private network.
_TAKEN_NAMES = (
    *(*VARIABLES, *STANDARD_NAMES, *declarations.RESERVED, "listen"),
    *("host", "password", "staged_root", "start_dir", "http_proxy", "https_proxy"),
)
# Jobdeck does these for every app: it lets the user pick the cluster, says when the app is ready,
# and fits a desktop to the window.
_NOT_NEEDED = ("cluster", "auto_batch_clusters", "bc_email_on_started", "bc_vnc_resolution")
_DIRECTORY = re.compile(r"(work|working|start|startup)_?(dir|directory)")
_LIST = re.compile(r"(^|_)(args|arguments|flags|options|opts|params|modules)$")
_SHELL_VARIABLE = re.compile(r"(?:\$\{?|\bfor |\bread (?:-\w )?)(\w+)|(?<![\w.-])(\w+)\+?=")


def attributes_of(form: Node, report: Report) -> dict[str, Node]:
    """Return the attribute of each field that the form lists. Others have no value in OnDemand."""
    if len(form["form"].items) > MAX_FIELDS:
        raise TooLarge(f"{form['form'].location} lists more than {MAX_FIELDS} fields.")
    form["form"].plain(report)
    return {
        name: form["attributes"].keys.get(name) or Node(each.location)
        for each in form["form"].items
        if (name := each.plain(report))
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
        self._hidden = {
            name for name, each in attributes.items() if each["widget"].text == "hidden_field"
        }
        self._fields: dict[str, Field] = {}
        for name, attribute in attributes.items():
            self._add(name, attribute)
        self._add_choices_setup(attributes)

    def _add(self, name: str, attribute: Node) -> None:
        is_fixed = attribute.scalar is not None or name in self._hidden
        default = fields.default_of(attribute)
        if is_fixed and not default.has_ruby and name not in BUILT_IN_FIELDS:
            self._define(name, default.text)
        if name in BUILT_IN_FIELDS or name in _NOT_NEEDED:
            return
        if name == "bc_vnc_idle":
            self._add_idle_time(default.plain(self._report))
        elif is_fixed:
            default.plain(self._report)
        elif name.startswith("auto_modules_"):
            self._add_module(name, default.plain(self._report))
        elif reason := self._why_left_out(name, attribute):
            self._report.add(attribute.location, f"The field {excerpt(name)} {reason}")
        elif name in self._options.replaced and name.lower() not in self._used:
            return
        elif not (_DIRECTORY.fullmatch(name) and self._add_directory(name, attribute)):
            self._add_field(name, attribute)

    def _why_left_out(self, name: str, attribute: Node) -> str:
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
        if is_for_job and name not in self._options.replaced:
            return (
                "was left out, because only submit.yml used it. Users choose the job's options "
                "in the form, so set their defaults below `options`."
            )
        if len(self._fields) >= _MAX_OWN_PARAMETERS:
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

    def _add_idle_time(self, seconds: str) -> None:
        if re.fullmatch("[0-9]{1,9}", seconds):
            minutes = min(-(-int(seconds) // 60), MAX_IDLE_MINUTES)
            self.parameters["idle_minutes"] = {"default": str(minutes)}

    def _add_module(self, name: str, default: str) -> None:
        module = name.removeprefix("auto_modules_")
        listed = self.parameters.setdefault("modules", {"default": ""})
        listed["default"] = " ".join(f"{listed['default']} {default or module}".split())[:500]
        variable = self._variable_name(name)
        self.setup.append(f"export {variable}=$(loaded_module {quote(module)})")
        self._define(name.replace("-", "_"), Variable(variable, f"context.{name}"))

    def _add_directory(self, name: str, attribute: Node) -> bool:
        """Let the standard field “Start in” take the place of a field for the same purpose."""
        default = re.sub(r"^\$\{?HOME\b\}?", "~", attribute["value"].text)
        is_text = attribute["widget"].text in ("", "text_field", "path_selector")
        is_plain = re.fullmatch(r"([~/][\w/. -]{0,400})?", default)
        if "directory" in self.parameters or not (is_text and is_plain):
            return False
        attribute["value"].plain(self._report)
        self.parameters["directory"] = {"default": default, "optional": "yes"}
        self._define(name, Variable("start_dir", f"context.{name}"))
        return True

    def _add_field(self, name: str, attribute: Node) -> None:
        field = fields.read(name, attribute, self._hidden, self._report)
        variable = self._variable_name(name)
        self._fields[variable] = field
        self.parameters[variable] = field.keys
        choices = tuple(each.value for each in field.choices.values())
        is_list = bool(_LIST.search(name)) or field.default.startswith("-")
        self._define(
            name,
            Variable(
                variable,
                f"context.{name}",
                can_be_empty=field.can_be_empty,
                is_integer=field.is_integer,
                is_list=_has_spaces(choices) if choices else is_list and not field.is_integer,
                choices=choices or None,
            ),
        )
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

    def _add_choices_setup(self, attributes: dict[str, Node]) -> None:
        """Turn each chosen label into its value, and set the hidden fields that depend on it."""
        choices = [each for field in self._fields.values() for each in field.choices.values()]
        hidden = {}
        for name in sorted({name for each in choices for name in each.sets}):
            hidden[name] = self._variable_name(name)
            default = attributes[name]["value"].text
            values = (default, *(each.sets[name] for each in choices if name in each.sets))
            self.setup.append(f"export {hidden[name]}={quote(default)}")
            variable = Variable(
                hidden[name],
                f"context.{name}",
                can_be_empty=not all(values),
                is_list=_has_spaces(values),
                choices=values,
            )
            self._define(name, variable)
        for name, field in self._fields.items():
            branches = []
            for label, choice in field.choices.items():
                given = {hidden[each]: value for each, value in choice.sets.items()}
                if choice.value != label:
                    given[name] = choice.value
                if assignments := " ".join(f"{key}={quote(text)}" for key, text in given.items()):
                    branches.append(f"    {_as_pattern(label)}) {assignments} ;;")
            if branches:
                self.setup += [f"case ${name} in", *branches, "esac"]


def _has_spaces(values: tuple[str, ...]) -> bool:
    return any(len(each.split()) > 1 for each in values)


def _as_pattern(label: str) -> str:
    return "'esac'" if label == "esac" else quote(label)
