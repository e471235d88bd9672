import os

from hypothesis import example, given
from hypothesis.strategies import binary

from jobs.pages import names


@given(binary())
@example("\uef99 温度".encode() + b"\x99")
def test_any_name_travels_as_utf8_and_comes_back(name):
    sent = names.portable(os.fsdecode(name)).encode()

    assert os.fsencode(names.native(sent.decode())) == name


def test_ordinary_names_travel_as_they_are():
    assert names.portable("Müller/温度.txt") == "Müller/温度.txt"


def test_readable_text_can_be_stored_in_any_database():
    assert names.readable("caf\udce9\0") == "caf\ufffd\ufffd"
