"""Reads one attribute of OnDemand's form as a field that Jobdeck can show."""

import re
from dataclasses import dataclass, field
from typing import Any

from jobs.composer.parameters import declarations
from jobs.interactive.ondemand.report import Report, excerpt
from jobs.interactive.ondemand.scripts.expressions import is_integer
from jobs.interactive.ondemand.source.yaml_tree import Node
from scheduler.model.errors import Refused

_TEXT_WIDGETS = ("", "text_field", "path_selector", "resolution_field", "email_field", "url_field")
_CHOICE_WIDGETS = ("select", "radio_button", "radio")
_READ_KEYS = (
    *("widget", "label", "help", "value", "required", "min", "max", "step", "options"),
    *("checked_value", "unchecked_value"),
)
# These keys only change how OnDemand draws a field.
_LOOKS = (
    *("id", "class", "style", "placeholder", "cacheable", "display", "rows", "header"),
    *("show_hidden", "show_files", "favorites", "directory", "data-target-file-type"),
)
HOME = re.compile(r"(~|\$HOME|\$\{HOME\})(?=/|$)")


@dataclass
class Field:
    keys: dict[str, Any]  # The manifest declares the parameter with these.
    default: str = ""  # OnDemand's scripts got this value if the user changed nothing.
    choices: dict[str, str] = field(default_factory=dict)  # This has each label's value.
    is_path: bool = False

    @property
    def is_integer(self) -> bool:
        values = self.choices.values()
        return self.keys.get("type") == "integer" or bool(values and all(map(is_integer, values)))

    @property
    def can_be_empty(self) -> bool:
        return "optional" in self.keys or not all(self.choices.values())


def default_of(attribute: Node) -> Node:
    """Return the node of the value that an attribute has if the user changes nothing."""
    if not attribute.keys:
        return attribute
    if "value" in attribute.keys or not attribute["options"].items:
        return attribute["value"]
    return _label_and_value(attribute["options"].items[0])[1]


def read(name: str, attribute: Node, report: Report) -> Field:
    widget = attribute["widget"].text
    default = attribute["value"].text
    described = {key: attribute[key].text.strip() for key in ("label", "help")}
    keys = {key: text for key, text in described.items() if text}
    keys.setdefault("label", name.replace("_", " ").capitalize())
    if widget == "check_box":
        found = _check_box(attribute, keys)
    elif widget in _CHOICE_WIDGETS and (choices := _choices(attribute, report)):
        found = _choice(keys, choices, default)
    else:
        found = _typed(attribute, keys, widget, default, report)
    attribute.report_other_keys((*_READ_KEYS, *_LOOKS), report)
    try:
        declarations.read({"field": found.keys}, "")
    except Refused as problem:
        reason = str(problem).partition(": ")[2]
        report.add(attribute.location, f"{name} became a text field with no default, as {reason}")
        return Field({key: found.keys[key] for key in ("label", "help") if key in found.keys})
    return found


def _check_box(attribute: Node, keys: dict[str, Any]) -> Field:
    on, off = attribute["checked_value"].text or "1", attribute["unchecked_value"].text or "0"
    is_on = attribute["value"].is_true or attribute["value"].text == on
    keys |= {"type": "yes/no", "default": "yes" if is_on else "no"}
    return Field(keys, on if is_on else off, {"yes": on, "no": off})


def _choice(keys: dict[str, Any], choices: dict[str, str], default: str) -> Field:
    labels = list(choices)
    label = next((each for each in labels if default and choices[each] == default), labels[0])
    return Field(keys | {"choices": labels, "default": label}, choices[label], choices)


def _label_and_value(option: Node) -> tuple[Node, Node]:
    texts = [each for each in option.items if not each.keys] or [option]
    return texts[0], texts[min(1, len(texts) - 1)]


def extras_of(attribute: Node) -> list[tuple[str, Node]]:
    """Return the keys, such as data-max-cores, by which a list's choices change other fields."""
    options = attribute["options"].items
    return [each for option in options for extra in option.items for each in extra.keys.items()]


def _choices(attribute: Node, report: Report) -> dict[str, str]:
    """Return the values by their labels, which is what Jobdeck's form shows and gives."""
    choices: dict[str, str] = {}
    for option in attribute["options"].items:
        label, value = _label_and_value(option)
        if value.keys or value.items:
            report.add(value.location, "This choice is not text, so it was left out.")
        elif not value.has_ruby:
            shown = " ".join((label.text or value.text).split()) or "None"
            if choices.get(shown, value.text) != value.text:
                shown = " ".join(f"{shown} ({value.text})".split())
            choices.setdefault(shown, value.text)
    if extras := extras_of(attribute):
        key, first = extras[0]
        report.add(
            first.location,
            f"A choice does not change other fields, so {excerpt(key)} and all such keys in this "
            "list were left out. Say it in the field's help, or check it in the script.",
        )
    return choices


def _typed(
    attribute: Node, keys: dict[str, Any], widget: str, default: str, report: Report
) -> Field:
    default = default.strip()
    if widget == "number_field":
        bounds = {key: text for key in ("min", "max") if (text := attribute[key].text)}
        numbers = [*bounds.values(), default or "0", attribute["step"].text or "1"]
        keys |= {"type": "integer" if all(map(is_integer, numbers)) else "number", **bounds}
    elif widget in _CHOICE_WIDGETS:
        report.add(
            attribute.location,
            "This list has no plain option, so it became a text field. Give it `choices`.",
        )
    elif widget not in (*_TEXT_WIDGETS, "hidden_field"):
        report.add(
            attribute["widget"].location,
            f"Jobdeck has no {excerpt(widget)}, so this became one line of text. Check it.",
        )
    if "\n" in default:
        report.add(attribute["value"].location, "A default has one line. Write a new one.")
        default = ""
    elif re.search(r"[$`]", HOME.sub("", default, count=1)):
        report.add(
            attribute["value"].location,
            "The shell expanded this default, and now it stays text. Write it out in full.",
        )
    if default:
        keys["default"] = default
    # An empty value must not pass for a default or a list that Ruby gave.
    is_incomplete = attribute["value"].has_ruby or widget in _CHOICE_WIDGETS
    if not (attribute["required"].is_true or is_incomplete):
        keys["optional"] = "yes"
    return Field(keys, default, is_path=widget == "path_selector" or bool(HOME.match(default)))
