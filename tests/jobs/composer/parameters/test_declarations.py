"""How a manifest declares parameters, and which values they take."""

from contextlib import suppress

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from jobs.clusters.config import yaml_files
from jobs.composer.parameters import declarations
from scheduler.model.errors import Refused


def read(text):
    return declarations.read(yaml_files.load(text, "manifest.yml"), "parameters")


def one(keys):
    return read(f"x: {{{keys}}}")[0]


@pytest.mark.parametrize(
    ("typed", "values"),
    [
        (" 007 ", "7"),
        ("1, 2;5  9", "1 2 5 9"),
        ("1,2,3", "1 2 3"),
        ("0.1,0.2", "0.1 0.2"),
        ("1-3", "1 2 3"),
        ("1 \N{EN DASH} 3", "1 2 3"),
        ("1 -3", "1 -3"),
        ("-2--1", "-2 -1"),
        ("\N{MINUS SIGN}1..1", "-1 0 1"),
        ("3 TO 1", "3 2 1"),
        ("0 to 0.3 step 0.1", "0 0.1 0.2 0.3"),
        ("1-10:4, 50", "1 5 9 50"),
        ("1E13 2.50 -0 1e-9 1e30", "10000000000000 2.5 0 1e-9 1e+30"),
        ("5\N{NO-BREAK SPACE}to\N{NO-BREAK SPACE}6", "5 6"),
    ],
)
def test_numbers_are_read_as_people_type_them(typed, values):
    assert one("type: number").values(typed) == values.split()


@pytest.mark.parametrize(
    ("keys", "typed", "message"),
    [
        ("type: number", "1,5", "one number or two"),
        ("type: number", "1,000.5", "one number or two"),
        ("type: number", "10 000", "one number or two"),
        ("type: number", "300K", "“300k” is not a number"),
        ("type: number", "nan", "not a number"),
        ("type: number", "0.1 to 0.5", "Give the range a step"),
        ("type: number", "1 to 5 step 0", "cannot be 0"),
        ("type: number", "1-999999999999", "more than the 1,000 values"),
        ("type: number", "0 to 1e999 step 1e-999", "more than the 1,000 values"),
        ("type: integer", "2.5", "not a whole number"),
        ("type: number, min: 0", "1, -1", "-1 is too little. The least is 0."),
        ("type: number, max: 1e3", "1001", "The most is 1000."),
        ("choices: [a, b]", "c", "not one of a, b"),
        ("type: yes/no", "perhaps", "neither yes nor no"),
        ("type: text", "a\0b", "control character"),
        ("type: text", "a\u2028#SBATCH", "control character"),
        ("type: text", "a" * 501, "at most 500"),
        *(("type: file", path, "outside the job") for path in ("/etc/x", "~/x", "a/../../x", "..")),
    ],
)
def test_mistake_is_named(keys, typed, message):
    with pytest.raises(ValueError, match=message):
        one(keys).values(typed)


@settings(max_examples=300, deadline=None, derandomize=True)
@given(st.lists(st.sampled_from([*"019.,-e :;", "999", " to ", " step "])).map("".join))
def test_number_that_is_taken_reads_back_the_same(typed):
    number, values = one("type: number"), []
    with suppress(ValueError):
        values = number.values(typed)
    assert [float(each) for each in number.values(", ".join(values))] == [*map(float, values)]


@pytest.mark.parametrize(
    ("declared", "message"),
    [
        ("[a, b]", "must have indented names"),
        ("PATH:", "“PATH” cannot be a name"),
        ("task:", "“task” cannot be a name"),
        ("'a;b':", "“a;b” cannot be a name"),
        ("x: 5", "parameters.x must have indented lines"),
        ("x: {defualt: 5}", "“defualt” is not one of"),
        ("x: {type: float}", "“float” is not one of"),
        ("x: {min: 1}", "min and max need"),
        ("x: {type: choice}", "goes with a list"),
        ("x: {type: number, min: 2, max: 1}", "min is more than max"),
        ("x: {type: number, max: 1, default: 2}", "its default does not fit"),
        ("".join(f"p{number}:\n" for number in range(31)), "more than 30"),
    ],
)
def test_wrong_declaration_is_named(declared, message):
    with pytest.raises(Refused, match=message):
        read(declared)


def test_yaml_does_not_turn_choices_into_other_things():
    assert one("choices: [NO, 1.10, 010, on]").choices == ("NO", "1.10", "010", "on")


def test_declaration_survives_being_stored():
    declared = read(
        "a: {type: integer, min: 0, max: 9, default: [1, 2], label: Größe, help: How big}\n"
        "b: {choices: [x, y], optional: yes, sweep: no}\n"
        "c: {type: yes/no, default: true}\n"
        "d:\n"
    )
    assert declarations.read(declarations.as_manifest(declared), "") == declared


def test_the_word_null_is_a_choice_in_quotes_and_is_not_lost_without_them():
    assert one("choices: [other, 'null'], default: 'null', help: null").values("null") == ["null"]
    with pytest.raises(Refused, match="put it in quotes"):
        one("choices: [other, null]")


def test_choices_are_limited():
    with pytest.raises(Refused, match="more than 500 choices"):
        one(f"choices: {list(range(501))}")


def test_bounds_can_be_read_again_and_given_as_json():
    precise = one("type: number, min: 1.2345678901234567e-6")
    assert declarations.read(declarations.as_manifest([precise]), "parameters") == (precise,)
    with pytest.raises(Refused, match="exponents from -300 to 300"):
        one("type: number, max: 1e999")
