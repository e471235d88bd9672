"""Choosing some tasks of an array: by a search, by typing, and from a preview that has aged."""

import html
import re
from dataclasses import replace

import pytest

from jobs.active.actions import preview
from jobs.active.models import Action, QueueEntry
from jobs.active.views import control_dialog
from tests.jobs.active.scripted import ScriptedAdapter, job, states
from tests.support.adapters.capabilities import declare
from tests.support.portals.in_process import confirming, words

GENERAL = "/actions/new/?control=stop"


def waiting(job_id, count, state="queued"):
    return job(job_id, state, task_count=count)


@pytest.fixture(autouse=True)
def queue(jobdeck, oakley):
    others = [job(6), job(7), job(8), job("15_1"), job("15_2")]
    oakley.queue = [*others, job("14_1", "completed"), job("14_2"), waiting("14_[3-13%1]", 11)]
    jobdeck.poll()


def entry(job_id):
    return QueueEntry.with_batches.get(scheduler_id=job_id)


def in_array():
    return f"{GENERAL}&key={entry('14').key}&cluster=oakley"


def typed(jobdeck, address, text):
    return jobdeck.htmx.post(address, {"way": "typed", "ids": text})


def confirm(jobdeck, oakley, address, dialog):
    """Confirm the dialog, and return the ids that the scheduler was sent."""
    assert jobdeck.htmx.post(address, confirming(dialog)).status_code in (200, 204)
    jobdeck.work()
    return sorted(each for ids in oakley.heard("stop") for each in ids)


def change_tasks_to(jobdeck, oakley, *tasks):
    oakley.queue = [each for each in oakley.queue if each.submission_id != "14"]
    oakley.queue += [job("14_1", "completed"), *tasks]
    jobdeck.poll()


def test_id_of_a_waiting_task_in_an_address_means_only_that_task(jobdeck, oakley):
    for other in ("14_14", "14.5", "14_5,6"):
        assert jobdeck.request("POST", f"queue/oakley/{other}/stop").status_code == 404
    jobdeck.call("POST", "queue/oakley/14_5/stop")
    jobdeck.work()
    assert [each for ids in oakley.heard("stop") for each in ids] == ["14_[5]"]


@pytest.mark.parametrize(
    ("text", "count", "sent"),
    [
        ("7-8", 2, ["14_[7-8]"]),
        ("14_5,6", 2, ["14_[5-6]"]),
        ("14_12-13", 2, ["14_[12-13]"]),
        ("14_[5-9] 6, 2", 6, ["14_2", "14_[5-9]"]),
        ("1, 3-99:5 15_1 15 14_[12, 13]", 4, ["14_[3,8,12-13]"]),
        ("14_[3-99999999999999]", 11, ["14_[3-13%1]"]),
    ],
)
def test_all_that_is_typed_for_an_array_means_its_tasks(jobdeck, oakley, text, count, sent):
    dialog = typed(jobdeck, in_array(), text)
    assert f"Stop {count} tasks" in words(dialog)
    assert confirm(jobdeck, oakley, in_array(), dialog) == sent


@pytest.mark.parametrize("text", ["14_5,6", "14_5, 6-8", "7 14_5-6,8"])
def test_number_after_a_task_and_a_comma_is_refused_as_ambiguous(jobdeck, oakley, text):
    dialog = typed(jobdeck, GENERAL, text)
    assert "For tasks of job 14, write 14_[5" in words(dialog)
    assert confirm(jobdeck, oakley, GENERAL, dialog) == []
    assert jobdeck.request("POST", "actions", {"action": "stop", "ids": text}).status_code == 422


def test_tasks_that_do_not_exist_are_said_so_and_not_counted(jobdeck, oakley):
    dialog = typed(jobdeck, GENERAL, "14_[12-600] 7_1 14.5")
    assert "2 tasks of 1 job will be stopped" in words(dialog)
    assert "Left alone: 14_[14-600], 7_[1]. There is no such task in the queue." in words(dialog)
    assert confirm(jobdeck, oakley, GENERAL, dialog) == ["14_[12-13]"]
    assert "2 of 5 stopped. 3 left alone." in jobdeck.read(
        Action.objects.first().operation.get_absolute_url()
    )


def test_many_scattered_tasks_are_sent_as_several_ids(jobdeck, oakley, monkeypatch):
    monkeypatch.setattr(preview, "RANGES_PER_ID", 2)
    dialog = typed(jobdeck, in_array(), "3-11:2")
    assert confirm(jobdeck, oakley, in_array(), dialog) == ["14_[11]", "14_[3,5]", "14_[7,9]"]


def test_search_finds_waiting_tasks_and_a_name_that_looks_like_a_task(jobdeck, oakley):
    oakley.queue.append(job(20, name="run_2024_01"))
    jobdeck.poll()
    assert states(jobdeck, "queue?q=14_5") == {"14_[5]": "queued"}
    assert set(states(jobdeck, "queue?q=14_[1-4]+15_2")) == {"14_2", "14_[3-4]", "15_2"}
    assert set(states(jobdeck, "queue?q=2024_01")) == {"20"}
    assert "3 of 13 tasks" in jobdeck.read("/active/?q=14_[5-7]")
    assert "14_[5-7] Queued 3 tasks" in jobdeck.read("/active/oakley/14/?q=14_[5-7]")
    assert "All 1 Completed 1 Failed 0" in jobdeck.read("/history/?q=14_1")
    assert set(states(jobdeck, "history?fold=true&q=14_1")) == {"14_1"}


@pytest.mark.parametrize(
    ("separator", "array", "task", "others", "word"),
    [
        ("", "9[].head", "9[44].head", "9[].head[5-7]", "9[5-6]"),
        ("", "9", "9[44]", "9[5-7]", "9[5,6]"),
        (".", "9", "9.44", "9.[5-7]", "9.5-6"),
    ],
)
def test_search_in_other_notations(
    jobdeck, oakley, monkeypatch, separator, array, task, others, word
):
    declare(monkeypatch, ScriptedAdapter, "arrays", task_separator=separator)
    oakley.queue = [
        replace(job(task), submission_id=array),
        replace(waiting(others, 3), submission_id=array, is_range=True),
    ]
    jobdeck.poll()
    assert states(jobdeck, "queue?q=44") == {}
    assert set(states(jobdeck, f"queue?q={task}")) == {task}
    assert set(states(jobdeck, f"queue?q={array}")) == {task, others}
    assert set(states(jobdeck, f"queue?q={word}")) == {others.replace("7", "6")}


def test_buttons_of_an_arrays_row_reach_only_the_tasks_that_match(jobdeck, oakley):
    page = jobdeck.htmx.get(f"/active/?state=queued&open={entry('14').key}")
    [address] = map(html.unescape, re.findall(r'hx-get="([^"]*/stop/[^"]*)"', page.text))
    assert "/suspend/" not in page.text
    dialog = jobdeck.htmx.get(address)
    assert "Queued 11 tasks: 3-13" in words(dialog)
    assert confirm(jobdeck, oakley, address, dialog) == ["14_[3-13%1]"]


@pytest.mark.parametrize("way", ["ticked", "its own dialog"])
def test_previewed_tasks_are_followed_out_of_their_range_and_none_joins_them(jobdeck, oakley, way):
    change_tasks_to(jobdeck, oakley, waiting("14_[2]", 1, "held"), waiting("14_[3-6]", 4))
    waits = entry("14_[3-6]")
    address = f"{in_array()}&ticked={waits.key}" if way == "ticked" else waits.control_url("stop")
    dialog = jobdeck.htmx.get(address)
    change_tasks_to(
        jobdeck, oakley, job("14_3", "completed"), job("14_4"), waiting("14_[2,5-6]", 3)
    )

    assert confirm(jobdeck, oakley, address, dialog) == ["14_4", "14_[5-6]"]
    assert Action.objects.get(scheduler_id="14_3").problem == "It has already ended."


def test_task_that_was_chosen_as_queued_is_spared_once_it_runs(jobdeck, oakley):
    address = f"{GENERAL}&state=queued"
    dialog = jobdeck.htmx.get(address)
    assert "Any that is no longer queued when you confirm is left alone." in words(dialog)
    change_tasks_to(jobdeck, oakley, job("14_2"), job("14_3"), waiting("14_[4-13]", 10))

    assert confirm(jobdeck, oakley, address, dialog) == ["14_[4-13]"]
    assert "It had changed" in Action.objects.get(scheduler_id="14_3").problem


def test_array_is_not_sent_whole_if_a_finished_task_has_come_back(jobdeck, oakley):
    address = entry("14").control_url("stop")
    dialog = jobdeck.htmx.get(address)
    oakley.queue[5] = job("14_1", restarts=1)
    jobdeck.poll()
    assert confirm(jobdeck, oakley, address, dialog) == ["14_2", "14_[3-13%1]"]


def test_confirming_before_the_preview_has_caught_up_does_nothing(jobdeck):
    all_mine = confirming(jobdeck.htmx.get(GENERAL))
    again = jobdeck.htmx.post(GENERAL, all_mine | {"way": "typed", "ids": "7"})
    assert "Nothing has been done yet" in words(again)
    assert "Stop 1 job" in words(again)
    assert not Action.objects.exists()


def test_long_preview_says_how_many_more_there_are_and_can_name_them(jobdeck, monkeypatch):
    monkeypatch.setattr(control_dialog, "MAX_LISTED_JOBS", 2)
    first = jobdeck.htmx.get(GENERAL)
    assert "Also list the other 3, which will be stopped too" in words(first)
    everything = jobdeck.htmx.post(GENERAL, {"name_all": "on"})
    assert [each.text.count("<li>") for each in (first, everything)] == [2, 5]


def test_dry_run_names_the_tasks_and_its_preview_binds_the_action(jobdeck, oakley):
    request = {"action": "stop", "filter": {"q": "14_[2-4,20]"}}
    dry = jobdeck.call("POST", "actions", request | {"dry_run": True})
    assert [(each["id"], each["tasks"]) for each in dry["jobs"]] == [("14", "2-4")]
    assert dry["task_counts"]["pending"] == 3
    change_tasks_to(
        jobdeck, oakley, job("14_2"), job("14_3"), job("14_20"), waiting("14_[4-13]", 10)
    )

    jobdeck.call("POST", "actions", request | {"preview": dry["preview"]})
    jobdeck.work()
    assert oakley.heard("stop") == [["14_2", "14_3", "14_[4]"]]
    for damaged in ("x", "1=", "1=9-5", "1*1-999999999999:2", "9" * 30):
        assert jobdeck.request("POST", "actions", request | {"preview": damaged}).status_code == 409


def test_listed_part_of_a_range_is_acted_on_by_its_id_or_with_its_filter(jobdeck, oakley):
    [listed] = jobdeck.call("GET", "queue?q=14_5-6")["items"]
    jobdeck.call("POST", f"queue/oakley/{listed['id']}/hold?key={listed['key']}")
    both = {"keys": [listed["key"]], "filter": {"q": "14_5-6"}}
    jobdeck.call("POST", "actions", {"action": "hold", **both})
    jobdeck.work()
    assert oakley.heard("hold") == [["14_[5-6]"], ["14_[5-6]"]]
