import os

from hypothesis import example, given
from hypothesis.strategies import binary

from jobs.pages import non_utf8


@given(binary())
@example("\uef99 温度".encode() + b"\x99")
def test_any_name_travels_as_utf8_and_comes_back(name):
    sent = non_utf8.portable(os.fsdecode(name)).encode()

    assert os.fsencode(non_utf8.native(sent.decode())) == name


def test_ordinary_names_travel_as_they_are():
    assert non_utf8.portable("Müller/温度.txt") == "Müller/温度.txt"


def test_readable_text_can_be_stored_in_any_database():
    assert non_utf8.readable("caf\udce9\0") == "caf\ufffd\ufffd"
