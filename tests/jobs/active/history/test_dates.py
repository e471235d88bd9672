"""History and the reports take a range of dates."""

from datetime import date, datetime

import pytest

from jobs.pages import date_ranges
from tests.jobs.active import scripted
from tests.jobs.active.scripted import job
from tests.support.portals.in_process import words


@pytest.fixture
def oakley(jobdeck, monkeypatch, settings):
    settings.TIME_ZONE, settings.HISTORY_DAYS = "Europe/Berlin", 36500
    return scripted.install(jobdeck, monkeypatch)["oakley"]


def ended(job_id, time, state="completed"):
    return job(job_id, state, ended_at=datetime.fromisoformat(f"2026-03-{time}+01:00"))


@pytest.mark.also_on_postgresql
def test_both_days_are_included_in_the_portals_zone(jobdeck, oakley):
    oakley.queue = [
        ended(1, "01T23:59:59"),
        ended(2, "02T00:00:00", "failed"),
        ended(3, "03T23:59:59"),
        ended(4, "04T00:00:00"),
        ended("5_1", "03T12:00:00"),
        ended("5_2", "09T12:00:00"),
    ]
    jobdeck.poll()
    days = "from=2026-03-02&to=2026-03-03"

    def ids(query):
        return list(scripted.states(jobdeck, f"history?{query}"))

    for scope in ("mine", "group", "all"):
        assert ids(f"{days}&scope={scope}") == ["3", "5_1", "2"]
        assert ids(f"{days}&scope={scope}&fold=true") == ["5", "3", "2"]
    assert ids("to=2026-03-01") == ["1"]
    assert ids("from=2026-03-04&sort=id") == ["4", "5_2"]
    assert ids(f"{days}&state=failed") == ["2"]
    [counted] = jobdeck.call("GET", f"history/counts?by=user&{days}")["items"]
    assert counted["tasks"] == 3
    page = jobdeck.read(f"/history/?{days}")
    for text in ("2 Mar 2026 to 3 Mar 2026", "Europe/Berlin", "All 3", "1 of 2"):
        assert text in page
    lines = jobdeck.browser.get(f"/history/export/?{days}").getvalue().decode().splitlines()
    assert [line.split(",")[1] for line in lines[1:]] == ["3", "5_1", "2"]


def test_history_says_when_the_dates_are_older_than_it(jobdeck, oakley, settings):
    assert "no longer has" not in jobdeck.read("/history/?from=2026-03-02")
    settings.HISTORY_DAYS = 1
    assert "History no longer has the jobs" in jobdeck.read("/history/?from=2026-03-02")


def test_bad_ranges_are_refused_everywhere(jobdeck, oakley):
    pages = ("history/", "history/export/", "hours/", "hours/export/", "clusters/oakley/report/")
    for query, complaint in {
        "from=2026-03-02&to=2026-03-01": "ends on 2026-03-01, before it begins on 2026-03-02",
        "from=2026-02-30": "“from” must be a date",
        "to=2026-03-01T12:00": "“to” must be a date",
        "to=9999-12-31": "between the years 1900 and 2999",
    }.items():
        for page in pages:
            response = jobdeck.browser.get(f"/{page}?{query}")
            assert (response.status_code, complaint in words(response)) == (422, True)
        for route in ("history", "usage-report"):
            response = jobdeck.request("GET", f"{route}?{query}")
            assert (response.status_code, complaint in response.json()["detail"]) == (422, True)


def test_presets_reach_over_the_turn_of_the_year():
    ranges = {
        each.name: f"{each.first} {each.last}" for each in date_ranges.presets(date(2027, 1, 3))
    }
    assert ranges["Last 7 days"] == "2026-12-28 2027-01-03"
    assert ranges["Last month"] == "2026-12-01 2026-12-31"
    assert ranges["Last 12 months"] == "2026-02-01 2027-01-03"
    assert ranges["Last year"] == "2026-01-01 2026-12-31"
