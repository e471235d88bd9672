"""Queries about one job are made by a worker, only for its owner, and not too often."""

from jobs.active.models import Inquiry
from jobs.active.queries import answering
from scheduler.model.errors import Unreachable
from scheduler.model.reports import Details, ResourceUse
from tests.jobs.active.scripted import job

ADDRESS = "/active/oakley/1/details/"


def answered(deck, address=ADDRESS):
    deck.read(address)
    deck.work()
    return deck.read(ADDRESS)


def test_page_does_not_wait_and_the_answer_fills_in(deck, oakley):
    oakley.queue = [job(1, "queued")]
    oakley.details = Details(
        attributes=(("Cmd", "<script>caf\udce9\0"),),
        resources=(ResourceUse(name="Memory (MB)", used="12", requested="512"),),
    )
    deck.poll()

    assert "asking…" in deck.read(ADDRESS)
    assert oakley.heard("details") == []
    page = answered(deck)
    assert "<script>caf" in page
    assert "Memory (MB) 12 512 –" in page
    assert "<script>caf" in deck.read(f"{ADDRESS}?find=CMD+caf")
    assert "No attribute has that" in deck.read(f"{ADDRESS}?find=tea")


def test_answer_is_kept_until_it_is_old_or_asked_for_again(deck, oakley, later):
    oakley.queue = [job(1)]
    deck.poll()

    def times_asked(address=ADDRESS):
        answered(deck, address)
        deck.work()
        return len(oakley.heard("details"))

    assert [times_asked(), times_asked(), times_asked(f"{ADDRESS}?again")] == [1, 1, 1]
    later(seconds=6)
    assert [times_asked(), times_asked(f"{ADDRESS}?again")] == [1, 2]
    later(seconds=61)
    assert times_asked() == 3


def test_failure_is_said_beside_the_earlier_answer(deck, oakley, later):
    oakley.queue, oakley.details = [job(1)], Details(attributes=(("Cores", "4"),))
    deck.poll()
    answered(deck)
    oakley.fail("details", Unreachable("No answer."))
    later(minutes=2)
    assert "No answer. What follows is its earlier answer. All 1 attribute" in answered(deck)


def test_one_user_has_only_a_few_queries_open_and_lost_ones_are_sent_again(deck, oakley, later):
    oakley.queue = [job(number) for number in range(1, 10)]
    deck.poll()
    for number in range(1, 10):
        deck.read(f"/active/oakley/{number}/details/")
    assert len(deck.take_messages()) == answering.MOST_PENDING

    later(minutes=5)
    answered(deck)
    assert oakley.heard("details") == [["1"]]


def test_only_the_owner_may_ask(deck, oakley):
    oakley.queue = [job(1, user="cy")]
    deck.poll()
    assert deck.browser.get(ADDRESS).status_code == 403
    assert "details/" not in deck.browser.get("/active/oakley/1/").text
    assert not Inquiry.objects.exists()


def test_answers_are_forgotten(deck, oakley, later):
    oakley.queue = [job(1)]
    deck.poll()
    answered(deck)
    answering.forget_old()
    assert Inquiry.objects.count() == 1
    later(hours=1)
    answering.forget_old()
    assert not Inquiry.objects.exists()
