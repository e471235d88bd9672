"""Accounting is read into daily totals, and a report says so wherever it has less than that."""

from dataclasses import replace
from datetime import UTC, datetime, timedelta

import pytest
from django.core.exceptions import ImproperlyConfigured

from jobs.active.entries import from_records
from jobs.clusters.config.cluster_config import read_config
from jobs.usage import tasks
from jobs.usage.accounting import reading
from scheduler.model.errors import Unreachable
from scheduler.model.privacy import Private
from tests.jobs.active.scripted import job
from tests.support.schedulers.slurm_accounting import reported

SPRING = "cluster=oakley&from=2026-03-01&to=2026-04-30"


def rows(report):
    return [tuple(each.values()) for each in report["items"]]


def at(time):
    return datetime.fromisoformat(f"2026-{time}:00Z")


def seen_by_polls(start, end, user="ada", earlier=()):
    facts = {"cpus": 1, "nodes": "node01", "started_at": at(start), "ended_at": at(end)}
    entry = from_records.as_entry("oakley", "1", job(1, "completed", user=user, **facts), at(end))
    entry.is_listed = False
    entry.save()
    for began, ended in earlier:
        times = {"started_at": at(began), "ended_at": at(ended), "suspended_seconds": 0}
        entry.earlier_attempts.create(cpus=1, gpus=0, **times)


@pytest.mark.also_on_postgresql
def test_hours_are_cut_at_the_edges_and_a_job_counts_once_in_each_row(jobdeck, accounting):
    accounting.add("02-27T00", "03-01T05", cpus=2)
    accounting.add("03-30T00", "04-02T00", "ben", "bio", gpus=2)
    accounting.add("04-10T10", "04-20T00")
    seen_by_polls("03-30T00", "04-02T00", "ben")

    report = reported(jobdeck, SPRING)

    assert rows(report) == [("ben", 1, 72, 144), ("ada", 2, 12, 0)]
    assert (report["from"], report["to"]) == ("2026-03-01", "2026-04-30")
    assert (report["time_zone"], report["warnings"]) == ("UTC", [])
    by_month = [("2026-03", 2, 58, 96), ("2026-04", 2, 26, 48)]
    assert rows(reported(jobdeck, f"{SPRING}&by=month")) == by_month
    assert rows(reported(jobdeck, f"{SPRING}&by=account&user=ben")) == [("bio", 1, 72, 144)]
    assert "ben 1 72.0 – 144.0 ada 2 12.0" in jobdeck.read(f"/clusters/oakley/report/?{SPRING}")
    page = jobdeck.read(f"/hours/?{SPRING}&scope=all&by=user-month")
    assert "Core-hours84.0 GPU-hours144.0 Jobs3" in page
    assert "Mar 2026Apr 2026 ben 72.0 48.024.0 ada 12.0 10.02.0" in page


@pytest.mark.also_on_postgresql
def test_own_records_stand_in_and_say_what_they_lack(jobdeck, accounting, settings):
    settings.HISTORY_DAYS, accounting.settings = 90, None
    seen_by_polls("01-31T20", "03-01T03")
    seen_by_polls("04-02T00", "04-02T01", earlier=[("02-03T00", "02-03T02")])
    year = "cluster=oakley&from=2026-01-01"

    report = reported(jobdeck, year)

    assert rows(report) == [("ada", 2, 682, 0)]
    [warning] = report["warnings"]
    assert "Oakley: Its accounting is turned off." in warning
    assert "Nothing is counted for 1 Jan 2026 to 10 Jan 2026, as History keeps" in warning
    assert "10 Jan 2026 to 10 Apr 2026 are from Jobdeck's own records" in warning
    months = [each[1:3] for each in rows(reported(jobdeck, f"{year}&by=month"))]
    assert months == [(1, 4), (2, 674), (1, 3), (1, 1)]
    assert "Core-hours682.0 GPU-hours0.0 Jobs2" in jobdeck.read(f"/hours/?{year}")
    for page in ("hours/", "clusters/oakley/report/"):
        assert warning in jobdeck.read(f"/{page}?{year}")
    for query in (year, f"{year}&user=nobody"):
        assert warning in jobdeck.browser.get(f"/hours/export/?{query}").getvalue().decode()


def test_totals_outlive_the_schedulers_records_and_history(
    jobdeck, accounting, move_clock, settings
):
    accounting.add("04-05T00", "04-05T06")
    reported(jobdeck, SPRING)
    move_clock(days=100)
    settings.HISTORY_DAYS = 30
    accounting.jobs.clear()
    accounting.settings = replace(accounting.settings, kept_since=at("04-20T08"))

    report = reported(jobdeck, SPRING)

    assert rows(report) == [("ada", 1, 6, 0)]
    assert report["warnings"] == [
        "Oakley: Its accounting may have been purged before 21 Apr 2026. Nothing is counted for "
        "10 Apr 2026 to 20 Apr 2026, as History keeps jobs for 30 days."
    ]


def test_late_and_mended_records_are_found(jobdeck, accounting, move_clock):
    year = "cluster=oakley&from=2026-01-01"
    assert rows(reported(jobdeck, year)) == []
    accounting.add("04-10T11", "04-10T12", "today")
    accounting.add("04-09T00", "04-09T01", "late")
    accounting.add("01-09T00", "01-09T01", "mended")

    def users_after(**time):
        move_clock(**time)
        return {each[0] for each in rows(reported(jobdeck, year))}

    assert users_after(seconds=5) == set()
    assert reported(jobdeck, year)["counted_until"] == "2026-04-10T12:00:00Z"
    assert users_after(seconds=6) == {"today"}
    assert users_after(days=2) == {"today", "late"}
    assert jobdeck.htmx.post(f"/hours/read-again/?{year}").status_code == 204
    assert users_after(seconds=1) == {"today", "late", "mended"}


def test_days_follow_a_change_of_time_zone(jobdeck, accounting, settings):
    accounting.add("03-28T22", "03-30T03")
    day = "cluster=oakley&from=2026-03-29&to=2026-03-29"
    assert rows(reported(jobdeck, day)) == [("ada", 1, 24, 0)]
    settings.TIME_ZONE = "Europe/Berlin"  # where summer time began on that day
    report = reported(jobdeck, day)
    assert (rows(report), report["time_zone"]) == ([("ada", 1, 23, 0)], "Europe/Berlin")


def test_outage_keeps_what_was_read_and_fills_in_the_rest(jobdeck, oakley, accounting, move_clock):
    accounting.add("04-10T00", "04-10T20")
    seen_by_polls("04-10T00", "04-10T20")
    reported(jobdeck, SPRING)
    oakley.scheduler.fail("accounting", Unreachable("slurmdbd is down."))
    move_clock(days=1)

    report = reported(jobdeck, SPRING)

    assert rows(report) == [("ada", 1, 20, 0)]
    assert "read. slurmdbd is down. The hours for 10 Apr 2026 to 11 Apr" in report["warnings"][0]
    oakley.scheduler.before.clear()
    move_clock(minutes=1)
    jobdeck.call("GET", f"usage-report?{SPRING}")
    report = reported(jobdeck, SPRING)
    assert (rows(report), report["warnings"]) == ([("ada", 1, 20, 0)], [])


def test_personal_portal_reads_only_what_is_looked_at(jobdeck, accounting):
    accounting.add("04-01T00", "04-01T01")
    accounting.add("04-01T00", "04-01T02", "ben")
    tasks.keep_accounting()
    jobdeck.work()
    assert accounting.questions == []
    assert "still being read" in jobdeck.read(f"/hours/?{SPRING}")
    jobdeck.work()
    assert "Core-hours1.0" in jobdeck.read(f"/hours/?{SPRING}")
    assert {user for _, _, user in accounting.questions} == {"ada"}
    assert min(start for start, _, _ in accounting.questions) == at("03-01T00")

    assert "still being read" in jobdeck.read(f"/hours/?{SPRING}&scope=all")
    jobdeck.work()
    assert "Core-hours3.0" in jobdeck.read(f"/hours/?{SPRING}&scope=all")


def test_private_accounting_is_not_taken_for_everyones(jobdeck, accounting):
    accounting.private_data = {Private.PAST_JOBS: "slurmdbd.conf has PrivateData=jobs"}
    accounting.add("04-01T00", "04-01T01")
    seen_by_polls("04-01T00", "04-01T02", "ben")
    everyone, own = reported(jobdeck, SPRING), reported(jobdeck, f"{SPRING}&scope=mine")
    assert rows(everyone) == [("ben", 1, 2, 0)]
    assert "PrivateData=jobs, and ada is not an operator" in everyone["warnings"][0]
    assert (rows(own), own["warnings"]) == ([("ada", 1, 1, 0)], [])


def test_ten_years_take_few_questions_and_several_turns(jobdeck, accounting, monkeypatch):
    accounting.add("04-01T00", "04-01T01")
    long_ago = accounting.jobs[0]
    long_ago.start = datetime(2019, 5, 5, tzinfo=UTC)
    long_ago.end = long_ago.start + timedelta(hours=7)
    with monkeypatch.context() as patch:
        patch.setattr(reading, "TURN_SECONDS", -1)
        tasks.read_accounting("oakley")
    assert len(accounting.questions) == 1
    tasks.read_accounting("oakley")
    assert len(accounting.questions) < 80
    report = jobdeck.call("GET", "usage-report?cluster=oakley&from=2017-01-01&by=month")
    assert (rows(report), report["warnings"]) == ([("2019-05", 1, 7, 0)], [])
    page = jobdeck.read("/hours/?cluster=oakley&from=1900-01-01&to=2999-12-31")
    assert "Its accounting is not read before 9 Apr 2016" in page
    assert "found no job before 5 May 2019" in page


def test_gpus_that_accounting_does_not_record_are_said_to_be_missing(jobdeck, oakley, accounting):
    accounting.settings = replace(accounting.settings, has_gpus=False)
    assert reported(jobdeck, SPRING)["warnings"] == []
    oakley.scheduler.nodes = [oakley.node("gpu1", gpus=4)]
    jobdeck.poll()
    assert "GPU-hours are missing" in reported(jobdeck, SPRING)["warnings"][0]


def test_csv_has_each_user_and_month_as_text(jobdeck, accounting):
    accounting.add("03-31T23", "04-01T02", "=1+1", gpus=2)
    reported(jobdeck, SPRING)
    download = jobdeck.browser.get(f"/hours/export/?{SPRING}&scope=all&by=user-month")
    assert "hours-by-user-month-2026-03-01-to-2026-04-30.csv" in download["Content-Disposition"]
    assert download.getvalue().decode("utf-8-sig").splitlines() == [
        "user,month,jobs,core_hours,gpu_hours,from,to,time_zone",
        "'=1+1,2026-03,1,1.0,2.0,2026-03-01,2026-04-30,UTC",
        "'=1+1,2026-04,1,2.0,4.0,2026-03-01,2026-04-30,UTC",
    ]


def test_odd_addresses(jobdeck, accounting):
    accounting.add("04-01T00", "04-01T01", "<b>", account="")
    reported(jobdeck, SPRING)
    for query, status in {
        "scope=all&by=account&measure=gpu_hours&page=99": 200,
        "scope=all&from=2026-04-01&to=2026-04-01": 200,
        "from=2030-01-01": 200,
        "to=1900-01-01": 200,
        "cluster=nosuch": 404,
        "by=password": 422,
        "user=%00": 422,
    }.items():
        for path in ("/hours/", "/hours/export/"):
            assert jobdeck.browser.get(f"{path}?{query}").status_code == status, query
    assert "&lt;b&gt;" in jobdeck.browser.get("/hours/?scope=all").text
    assert rows(reported(jobdeck, "from=2030-01-01")) == []


@pytest.mark.parametrize(
    ("line", "complaint"),
    [
        ('chem = ["ada"]', "“chem” must be account:NAME or group:NAME"),
        ('"account: chem" = ["ada"]', "must be account:NAME"),
        ('"account:chem" = "ada"', "it should be a valid list"),
        ('"account:chem" = ["ada, ben"]', "“ada, ben” is not one user's name"),
    ],
)
def test_mistake_in_leaders_is_named(tmp_path, line, complaint):
    file = tmp_path / "clusters.toml"
    file.write_text(f'[clusters.a]\nscheduler = "slurm"\n[clusters.a.leaders]\n{line}\n')
    with pytest.raises(ImproperlyConfigured, match=f"{complaint}.*Write it like leaders = "):
        read_config(file, for_site=True)
