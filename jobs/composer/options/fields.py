"""The form fields of Job Options, with their limits, for pages, manifests and the API."""

import re
import shlex
from collections.abc import Callable
from typing import Any

from django import forms
from django.core.validators import RegexValidator

from scheduler.model.arrays import parse_array
from scheduler.model.requests import JobOptions
from scheduler.notation import quantities

MAX_COUNT = 1_000_000  # This is the limit for nodes, cores and GPUs.
MAX_CONTINUE_TIMES = 1000
MAX_SECONDS = 10 * 365 * 86400
MAX_BYTES = 1024**5
FEATURES = r"^([A-Za-z0-9_][A-Za-z0-9_.-]*(,[A-Za-z0-9_][A-Za-z0-9_.-]*)*)?$"
ONE_WORD = r"^[^\s\x00]*$"

# The Job Options tab shows the fields in this order. The folded ones are under “More options”.
MAIN_FIELDS = [
    "account",
    "queue",
    "time_limit",
    "nodes",
    "cores",
    "memory",
    "gpus",
    "disk",
    "duration_category",
    "continue_times",
]
FOLDED_FIELDS = [
    "array",
    "features",
    "parallel_environment",
    "qos",
    "priority",
    "warning",
    "arguments",
    "script_arguments",
]


def _parse_quantity(text: str, parse: Callable[[str], int], maximum: int) -> int | None:
    if not text:
        return None
    try:
        amount = parse(text)
    except ValueError as problem:
        raise forms.ValidationError(str(problem)) from None
    if not 0 < amount <= maximum:
        raise forms.ValidationError(f"{text} is too {'much' if amount else 'little'}.")
    return amount


def _split_arguments(text: str) -> tuple[str, ...]:
    if pasted := re.search(r"[“”‘’]|(?<!\S)[–—]", text):
        raise forms.ValidationError(f'{pasted[0]} comes from a word processor. Type " or --.')
    try:
        return tuple(shlex.split(text))
    except ValueError as problem:
        raise forms.ValidationError(f"{problem}.") from None


def word_field(label: str) -> forms.CharField:
    one_word = RegexValidator(ONE_WORD, "Give one name, without spaces.")
    return forms.CharField(label=label, required=False, max_length=200, validators=[one_word])


def _count_field(label: str, minimum: int, help_text: str = "") -> forms.IntegerField:
    return forms.IntegerField(
        label=label, required=False, min_value=minimum, max_value=MAX_COUNT, help_text=help_text
    )


def clean_array(text: str) -> str:
    """Return an array range without spaces, or raise ValueError if it is not valid."""
    array = re.sub(r"\s*([-,:%])\s*", r"\1", text.strip().replace("–", "-"))
    if array:
        parse_array(array)
    return array


class OptionFields(forms.Form):
    """The job options as people type them, on a page or in a template's manifest."""

    # These fields have another name in JobOptions, where a name includes its unit.
    OPTION_NAMES = {
        "time_limit": "time_limit_seconds",
        "memory": "memory_bytes",
        "disk": "disk_bytes",
        "warning": "warning_seconds",
    }

    account = word_field("Account")
    queue = word_field("Queue")
    time_limit = forms.CharField(required=False, max_length=50, help_text="Such as 90m, 4h or 2d")
    nodes = _count_field("Nodes", 1)
    cores = _count_field("Cores", 1, "For each task")
    memory = forms.CharField(required=False, max_length=50, help_text="For each node, such as 4G")
    gpus = _count_field("GPUs", 0, "For each node")
    disk = forms.CharField(required=False, max_length=50, help_text="Scratch space, such as 2G")
    duration_category = word_field("Duration category")
    continue_times = forms.IntegerField(
        label="Continue when time runs out",
        required=False,
        min_value=0,
        max_value=MAX_CONTINUE_TIMES,
        help_text="Up to this many times. The script gets SIGUSR1, and must resume by itself",
    )
    warning = forms.CharField(
        label="Time to save",
        required=False,
        max_length=50,
        help_text="How long before its limit a job that continues is warned. Usually 2m",
    )
    parallel_environment = word_field("Parallel environment")
    features = forms.CharField(
        label="Node features",
        required=False,
        max_length=200,
        help_text="That every node must have, between commas",
    )
    array = forms.CharField(
        label="Array range",
        required=False,
        max_length=1000,
        help_text="Such as 1-100, or 1-100%10 for ten at a time",
    )
    qos = word_field("QOS")
    priority = _count_field("Priority", -MAX_COUNT, "Below 0 lets other jobs go first")
    arguments = forms.CharField(
        label="Further scheduler arguments",
        required=False,
        max_length=4000,
        help_text="As on the command line",
    )
    script_arguments = forms.CharField(
        label="Arguments for the script",
        required=False,
        max_length=4000,
        help_text="Its $1, $2 and so on. Put quotes around one that has spaces",
    )

    def clean_time_limit(self) -> int | None:
        return _parse_quantity(
            self.cleaned_data["time_limit"], quantities.parse_duration, MAX_SECONDS
        )

    def clean_continue_times(self) -> int | None:
        return self.cleaned_data["continue_times"] or None

    def clean_warning(self) -> int | None:
        return _parse_quantity(self.cleaned_data["warning"], quantities.parse_duration, MAX_SECONDS)

    def clean_memory(self) -> int | None:
        return _parse_quantity(self.cleaned_data["memory"], quantities.parse_size, MAX_BYTES)

    def clean_disk(self) -> int | None:
        return _parse_quantity(self.cleaned_data["disk"], quantities.parse_size, MAX_BYTES)

    def clean_features(self) -> str:
        features = ",".join(self.cleaned_data["features"].replace(",", " ").split())
        if not re.fullmatch(FEATURES, features):
            raise forms.ValidationError("Give plain names between commas, such as ib,bigmem.")
        return features

    def clean_array(self) -> str:
        try:
            return clean_array(self.cleaned_data["array"])
        except ValueError as problem:
            raise forms.ValidationError(str(problem)) from None

    def clean_arguments(self) -> tuple[str, ...]:
        return _split_arguments(self.cleaned_data["arguments"])

    def clean_script_arguments(self) -> tuple[str, ...]:
        return _split_arguments(self.cleaned_data["script_arguments"])

    def options(self) -> JobOptions:
        values = {name: self.cleaned_data[name] for name in OptionFields.base_fields}
        return JobOptions(**{self.OPTION_NAMES.get(name, name): values[name] for name in values})

    @classmethod
    def as_typed(cls, options: JobOptions) -> dict[str, Any]:
        """Return the options that are set, by field name, in the form that a user would type."""
        typed = {
            name: getattr(options, cls.OPTION_NAMES.get(name, name))
            for name in OptionFields.base_fields
        }
        typed["arguments"] = shlex.join(options.arguments)
        typed["script_arguments"] = shlex.join(options.script_arguments)
        for name in ("time_limit", "warning"):
            if typed[name]:
                typed[name] = quantities.format_duration(typed[name])
        for name in ("memory", "disk"):
            if typed[name]:
                typed[name] = quantities.format_exact_size(typed[name])
        return {name: value for name, value in typed.items() if value not in (None, "")}
