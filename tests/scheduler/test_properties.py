"""What must hold for any input to the code that all adapters share."""

import re
from contextlib import suppress
from decimal import Decimal

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from scheduler.adapters import ADAPTERS
from scheduler.adapters.shared.names import plain_name
from scheduler.adapters.slurm import ids as slurm_ids
from scheduler.adapters.slurm.listing import squeue
from scheduler.adapters.slurm.replies import PLAIN_SEPARATOR
from scheduler.model.arrays import parse_array
from scheduler.model.commands import Reply
from scheduler.model.errors import Refused, Unreachable
from scheduler.model.indices import Indices
from scheduler.model.requests import JobOptions
from scheduler.notation import hostlists, quantities
from scheduler.notation.scripts import lines_of

seeded = settings(derandomize=True, deadline=None, max_examples=60)


def made_of(*pieces, most=12):
    """Return a strategy for text that gets further into a parser than random characters do."""
    return st.lists(st.sampled_from(pieces) | st.text(max_size=2), max_size=most).map("".join)


NUMBERS = ("0", "1", "07", "59", "1.5", "-1", "9" * 30, "²", "٣")


@seeded
@given(made_of(*NUMBERS, *"kmgtpbdhs:-. ", "iB", "min", most=6))
def test_any_text_is_an_amount_or_gets_advice(text):
    for parse in (quantities.parse_size, quantities.parse_duration):
        try:
            outcome = parse(text)
        except ValueError as error:
            outcome = str(error)
        assert re.search(r"\A\d+\Z|Add a unit|Say which|Write it like", str(outcome))


@seeded
@given(st.integers(0, 2**60) | st.builds(lambda n, less: 1024**n - less, *[st.integers(1, 5)] * 2))
def test_rounded_size_is_close_and_in_the_largest_unit(size):
    shown = quantities.format_size(size)
    assert abs(quantities.parse_size(shown) - size) <= size * 0.05 + 1
    assert Decimal(shown.split()[0]) < 1024 or shown.endswith("PiB")


@seeded
@given(st.integers(0, 2**60))
@example(0)
def test_exact_size_is_a_whole_number_of_a_unit_that_fits(size):
    number, unit = quantities.format_exact_size(size).split()
    assert int(number) * 1024 ** quantities.SIZE_UNITS.index(unit) == size
    assert int(number) > 0 or unit == "B"


@seeded
@given(st.integers(0, 999), st.integers(0, 23), st.integers(0, 59), st.integers(0, 59))
def test_every_way_to_write_a_duration_agrees(days, hours, minutes, seconds):
    ways = (
        f"{days}-{hours:02}:{minutes:02}:{seconds:02}",
        f"{days * 24 + hours}:{minutes}:{seconds}",
        f" {days} Days {hours}hrs{minutes} MIN {seconds} s ",
        f"{seconds}s{minutes}m{hours}h{days}d",
    )
    total = days * 86400 + hours * 3600 + minutes * 60 + seconds
    assert {quantities.parse_duration(each) for each in ways} == {total}


digits = st.sampled_from(["0", "00", "1", "01", "001", "2", "02", "9", "09", "10", "010", "100"])
shapes = st.sampled_from(
    [
        *("node{}", "{}", "{}{}", "r{}n{}", "compute-{}-{}.local", "n{}.cluster{}.example.org"),
        *("10.0.{}.{}", "slot{}@node{}", "slot1_{}@glidein_{}@e1.org", "@{}", "a_{}-ib", "head"),
    ]
)
host_names = st.builds(str.format, shapes, digits, digits)
similar_names = st.builds(
    lambda shape, pairs: [shape.format(*pair) for pair in pairs],
    shapes,
    st.lists(st.tuples(digits, digits), max_size=12),
)


@seeded
@given(similar_names, st.lists(host_names, max_size=4))
def test_folded_names_expand_to_the_same_names(similar, others):
    names = similar + others
    assert sorted(hostlists.expand(hostlists.fold(names))) == sorted(set(names))


@seeded
@given(st.lists(made_of(*"n12!&^*?@%-. ", "9" * 120, most=4), max_size=4))
@example(["n1", "n2", "n!n1"])
def test_odd_name_is_kept_and_changes_no_other(odd):
    names = ["node1", "node2", *(re.sub(r"[][,]", "", name) or "n" for name in odd)]
    assert sorted(hostlists.expand(hostlists.fold(names))) == sorted(set(names))


@seeded
@given(made_of(*"n[],-/!&^@%* ", "1", "02", "[1-3]", "[3-1]"))
def test_any_text_expands_to_names(text):
    assert all(hostlists.expand(text))


numbers = st.sets(st.integers(0, 60), min_size=1)
ranges = st.builds(
    lambda first, length, step: range(first, first + length, step),
    st.integers(0, 60),
    st.integers(1, 40),
    st.integers(1, 7),
)


@seeded
@given(numbers)
def test_folded_indices_are_read_back_by_both_parsers(tasks):
    indices = Indices.of(tasks)
    assert (list(indices), len(indices)) == (sorted(tasks), len(tasks))
    assert Indices.parse(str(indices)) == indices
    spec = parse_array(str(indices))
    assert (set().union(*spec.ranges), spec.count) == (tasks, len(tasks))


@seeded
@given(st.integers(0, 99), st.integers(3, 500), st.integers(1, 9))
def test_evenly_spaced_indices_are_one_range(first, count, step):
    tasks = range(first, first + count * step, step)
    assert Indices.of(tasks).ranges == (tasks,)


@seeded
@given(numbers, st.lists(ranges, max_size=4))
def test_indices_behave_as_a_set(tasks, others):
    indices = Indices.of(tasks)
    assert list(indices.within(others)) == sorted(tasks & set().union(*others))
    first, rest = indices.split_first()
    assert [first, *rest] == sorted(tasks)


@seeded
@given(numbers, st.sampled_from(["", "%3"]))
def test_slurm_range_is_counted_and_stopped_whole(tasks, limit):
    job_id = f"7_[{Indices.of(tasks)}{limit}]"
    assert slurm_ids.read_id(job_id) == ("7", True, len(tasks))
    lists = [re.fullmatch(r"7_\[([0-9,-]+)]", each)[1] for each in slurm_ids.for_scancel(job_id)]
    assert list(Indices.parse(",".join(lists))) == sorted(tasks)


@seeded
@given(st.sampled_from(["", "7", "7_", "7_[", "7_[1"]), made_of(*"12_+[]-,:% \n", "--me", most=5))
def test_only_ids_reach_scancel(start, rest):
    with suppress(Refused):
        for target in slurm_ids.for_scancel(start + rest):
            assert re.fullmatch(r"[0-9]+([_+][0-9]+|_\[[0-9,-]+])?", target)


@seeded
@given(made_of(*"aé温ß1_-.' /\n"), st.integers(4, 20))
@example("abc d", 4)
def test_plain_name_is_plain_and_stays_as_it_is(name, longest):
    plain = plain_name(name, longest)
    assert re.fullmatch(r"[A-Za-z][A-Za-z0-9_.-]*", plain)
    assert len(plain) <= longest
    assert plain_name(plain, longest) == plain


RUNNING = {"JobArrayID": "7", "State": "RUNNING", "NodeList": "node01", "UserName": "ada"}
slurm_values = made_of(
    *NUMBERS,
    *("FAILED", "PENDING", "(null)", "gres/gpu", "gpu:", "mem=", "node=", "9" * 400, *":=,G\n|"),
    most=4,
)


def squeue_output(table, *rows):
    layout = list(zip(table.columns, table.endings, strict=True))
    lines = ("".join(row.get(column, "") + ending for column, ending in layout) for row in rows)
    return "".join(f"{line}\n" for line in lines).encode()


@seeded
@given(st.dictionaries(st.sampled_from(squeue.COLUMNS[1:]), slurm_values, min_size=4))
def test_no_value_from_squeue_loses_a_job(fields):
    table = squeue.listing_table()
    output = squeue_output(table, RUNNING | fields, RUNNING | {"JobArrayID": "8"})
    odd, usual = squeue.read_listing(Reply(0, output), table).jobs
    assert (odd.id, odd.name, usual.id) == ("7", fields.get("Name", ""), "8")


@seeded
@given(st.text(min_size=1), st.sampled_from(["", "node01"]))
def test_unknown_slurm_state_keeps_the_job_in_the_queue(word, nodes):
    table = squeue.listing_table()
    output = squeue_output(table, RUNNING | {"State": f"NEW_{word}", "NodeList": nodes})
    listing = squeue.read_listing(Reply(0, output), table)
    if PLAIN_SEPARATOR in word:  # A poll leaves a job that it cannot read as it was.
        assert (listing.jobs, len(listing.unreadable)) == ((), 1)
    else:
        (job,) = listing.jobs
        assert not job.state.is_final


@seeded
@given(st.integers(1, 500), st.binary(max_size=20))
def test_damaged_reply_from_squeue_is_never_an_empty_queue(length, noise):
    table = squeue.listing_table()
    output = squeue_output(table, RUNNING, RUNNING | {"JobArrayID": "8"})[:length] + noise
    with suppress(Unreachable):
        assert squeue.read_listing(Reply(0, output), table).jobs[0].id == "7"


@st.composite
def damaged_scripts(draw, adapter):
    """Draw the adapter's own starter script, with some of its words replaced."""
    options = JobOptions(time_limit_seconds=90, nodes=2, cores=2, memory_bytes=2**30, array="1-6")
    starter = adapter.starter("true", options)
    words = re.split(r"(\W)", starter.files[starter.script])
    noise = made_of(*NUMBERS, *"\"'\\=:,-%$([\n\r\0“\xa0", "9" * 5000, "<<END\n", most=3)
    values = [at for at, word in enumerate(words) if word[:1].isdigit()]
    places = st.sampled_from(values) | st.integers(0, len(words) - 1)
    for at, text in draw(st.dictionaries(places, noise, min_size=1, max_size=5)).items():
        words[at] = text
    return "".join(words)


@pytest.mark.parametrize("adapter", ADAPTERS.values(), ids=ADAPTERS)
@seeded
@given(data=st.data())
def test_any_text_can_be_read_as_a_script(adapter, data):
    for text in (data.draw(damaged_scripts(adapter)), data.draw(st.text())):
        reading = adapter.read_script(text)
        lines = range(1, len(lines_of(text)) + 1)
        assert all(each.line in lines for each in (*reading.directives, *reading.warnings))
        assert all(each.message for each in reading.warnings)
        asked = reading.asked
        amounts = (asked.time_limit_seconds, asked.nodes, asked.cores, asked.memory_bytes)
        assert all(each is None or each >= 0 for each in (*amounts, asked.gpus))
        assert not asked.array or parse_array(asked.array).count
