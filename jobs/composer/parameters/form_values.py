"""Turns what a user has typed into a template's form into the values that it stands for."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from math import prod

from django.http import QueryDict

from jobs.composer.parameters.declarations import Kind, Parameter
from jobs.composer.parameters.numbers import MAX_VALUES
from scheduler.model.errors import Refused

TypedValues = Mapping[str, str]  # This maps each parameter's name to the typed text.


@dataclass(frozen=True)
class ParameterInput:
    """The text that was typed for one parameter, with its values or the mistake in it."""

    parameter: Parameter
    typed: str
    can_sweep: bool  # Whether the parameter may have several values.
    values: Sequence[str] = ()
    mistake: str = ""
    prefix: str = ""  # This tells the fields of several forms on one page apart.

    @property
    def field(self) -> str:
        return self.prefix + field_name(self.parameter)

    @cached_property
    def lines(self) -> list[str]:
        return self.parameter.lines(self.typed)

    @property
    def is_missing(self) -> bool:
        return not (self.values or self.mistake or self.parameter.is_optional)

    @property
    def missing_message(self) -> str:
        wanted = {Kind.FILE: "Choose a file.", Kind.CHOICE: "Choose one."}
        return wanted.get(self.parameter.kind, "Give a value.") if self.is_missing else ""


class FormValues:
    """The inputs of a whole form. A parameter that `typed` leaves out has its default."""

    def __init__(
        self, parameters: Sequence[Parameter], typed: TypedValues, why_no_sweep: str
    ) -> None:
        if unknown := [name for name in typed if name not in {each.name for each in parameters}]:
            raise Refused(f"The template has no parameter “{unknown[0][:80]}”.")
        self.all = [
            _read_input(each, typed.get(each.name, each.default), why_no_sweep)
            for each in parameters
        ]
        self.swept = [each for each in self.all if len(each.values) > 1]
        self.missing = [each for each in self.all if each.is_missing]
        self.task_count = prod(len(each.values) for each in self.swept)

    @property
    def typed(self) -> dict[str, str]:
        return {each.parameter.name: each.typed for each in self.all}

    @property
    def values(self) -> dict[str, Sequence[str]]:
        """The valid values of each parameter.

        A sweep that is too large is cut to one task, so that it can still be previewed.
        """
        maximum = 1 if self.size_problem else None
        return {each.parameter.name: each.values[:maximum] for each in self.all}

    @property
    def has_mistakes(self) -> bool:
        return any(each.mistake for each in self.all)

    @property
    def size_problem(self) -> str:
        """The message for a sweep that has too many tasks, or an empty string."""
        if self.task_count <= MAX_VALUES:
            return ""
        factors = " × ".join(f"{len(each.values):,}" for each in self.swept)
        return f"A sweep has at most {MAX_VALUES:,} tasks, and {factors} is {self.task_count:,}."

    @property
    def problem(self) -> str:
        """The first reason why no job can have these values, or an empty string."""
        return self.problem_among(self.all)

    def problem_among(self, inputs: Sequence[ParameterInput]) -> str:
        for each in inputs:
            if reason := each.mistake or each.missing_message:
                return f"{each.parameter.label} ({each.parameter.name}): {reason}"
        return self.size_problem


def _read_input(parameter: Parameter, typed: str, why_no_sweep: str) -> ParameterInput:
    can_sweep = parameter.can_sweep and not why_no_sweep
    try:
        values = parameter.values(typed)
    except ValueError as mistake:
        return ParameterInput(parameter, typed, can_sweep, mistake=str(mistake))
    if len(values) > 1 and not can_sweep:
        reason = f"Give one value. {why_no_sweep if parameter.can_sweep else ''}"
        return ParameterInput(parameter, typed, can_sweep, mistake=reason.strip())
    return ParameterInput(parameter, typed, can_sweep, values)


def field_name(parameter: Parameter) -> str:
    return f"value-{parameter.name}"


def posted(parameters: Sequence[Parameter], data: QueryDict, prefix: str = "") -> TypedValues:
    """Return the typed text of each parameter, or nothing if the form was not posted.

    A checkbox that is not ticked sends nothing, so only the hidden field `filled` shows that the
    form was on the page.
    """
    if "filled" not in data:
        return {}
    return {each.name: "\n".join(data.getlist(prefix + field_name(each))) for each in parameters}
