"""The usage report has the same seconds as sreport, for real jobs that no poll has seen."""

from datetime import UTC, datetime, timedelta

import pytest

from jobs.pages.date_ranges import DAY, end_of, month_of, start_of, today
from scheduler.adapters.capabilities import AccountedUsage
from scheduler.model.accounting import AccountingSettings
from tests.support.adapters.accounts import live_account
from tests.support.schedulers.slurm_accounting import past_jobs, reported, seconds_in
from tests.support.waiting import wait_for

FOR_EVER = "sleep 600"


def run_every_kind_of_job(slurm, jobs):
    def started(user, name, *arguments):
        return jobs.submit(user, name, *arguments, script=FOR_EVER)

    def control(*words):
        slurm.run("root", "scontrol", *words)

    jobs.submit("ada", "short")
    jobs.submit("ada", "at-midnight")
    jobs.submit("ada", "until-midnight")
    jobs.submit("ben", "array", "--array=1-3", "-c2")
    jobs.submit("ben", "exclusive", "--exclusive", "-wnode03", "-n1")
    jobs.submit("cy", "gpus", "--gres=gpu:2", "-c3")
    slurm.sbatch("cy", "-Jpast-mixed", "-c1", ":", "-Jpast-mixed", "-c4", "--wrap=true")
    jobs.submit("cy", "waiting", "--begin=now+1day")
    slurm.run("root", "scancel", jobs.submit("cy", "never-ran", "--begin=now+1day"))
    requeued = started("ada", "requeued", "--requeue", "-c2", "-wnode01")
    resized = started("ben", "resized", "-N2", "-wnode[01-02]")
    resumed = started("cy", "resumed", "-c2", "-wnode02")
    suspended = started("ada", "suspended", "-c3", "-wnode02")
    started("ben", "running", "-wnode01")
    for name in ("requeued", "resized", "resumed", "suspended"):
        wait_for(lambda name=name: jobs.records(name, "TRUE"))
    # Accounting knows a record by its job's id and the second in which it was made.
    wait_for(lambda: slurm.run("root", "squeue", "-hj", resized, "-o%M").strip() > "0:01")
    control("requeue", requeued)
    control("update", f"job={resized}", "NumNodes=1")
    control("suspend", resumed)
    control("resume", resumed)
    control("suspend", suspended)
    wait_for(lambda: slurm.run("root", "squeue", "-hj", requeued, "-tPD"))
    control("update", f"job={requeued}", "StartTime=now")
    wait_for(lambda: len(jobs.records("requeued", "TRUE")) == 2)
    slurm.run("root", "scancel", requeued, resized, resumed)

    jobs.move("short", (-5, -5 + 1 / 3600))
    jobs.move("at-midnight", (0, 2))
    jobs.move("until-midnight", (-1.5, 0))
    jobs.move("array", (-30, -20), (-2, 1.25), (3, 4))
    jobs.move("exclusive", (5, 6.5))
    jobs.move("gpus", (-26.1, 26.3))
    jobs.move("mixed", (-1, 1), (-1, 1))
    jobs.move("requeued", (-9, -8), (-3, 7))
    jobs.move("resized", (-4, 2), (2, 30))
    jobs.move("resumed", (-10, 10), suspended=(-1, 6))
    jobs.move("suspended", (-7, None), suspended=(3, None))
    jobs.move("running", (-12, None))


@pytest.mark.usefixtures("on_slurm")
def test_totals_are_those_of_sreport(jobdeck, slurm, settings):
    settings.TIME_ZONE, settings.HISTORY_DAYS = "America/Chicago", 7
    first = month_of(today(), -2)
    with past_jobs(slurm, "test", start_of(first)) as jobs:
        run_every_kind_of_job(slurm, jobs)
        jobs.roll_up(days=3)

        def report(since, until, by):
            days = f"from={first + since * DAY}&to={first + until * DAY}"
            return reported(jobdeck, f"cluster=oakley&{days}&by={by}")

        for since, until in ((-2, 1), (-1, -1), (0, 0), (1, 1)):
            span = start_of(first + since * DAY), end_of(first + until * DAY)
            for by in ("user", "account"):
                found = report(since, until, by)
                assert found["warnings"] == []
                assert seconds_in(found, "core_hours") == jobs.sreport(*span, by, "cpu")
                assert seconds_in(found, "gpu_hours") == jobs.sreport(*span, by, "gres/gpu") != {}

        months = report(-2, 1, "month")
        spans = {
            f"{first - DAY:%Y-%m}": (start_of(first - 2 * DAY), start_of(first)),
            f"{first:%Y-%m}": (start_of(first), start_of(first + timedelta(days=2))),
        }
        assert seconds_in(months, "core_hours") == {
            month: jobs.sreport(*span, "user", "cpu").total() for month, span in spans.items()
        }
        assert [each["jobs"] for each in months["items"]] == [12, 12]
        by_user = {each["value"]: each["jobs"] for each in report(-2, 1, "user")["items"]}
        assert by_user == {"ada": 5, "ben": 6, "cy": 4}


def test_purges_are_read_from_the_settings(slurm):
    def read():
        return live_account(slurm, "ada").adapter.require(AccountedUsage).settings()

    with slurm.accounting_configured("PurgeJobAfter=6months"):
        kept_since = read().kept_since
    assert (datetime.now(UTC) - kept_since).days == 6 * 30 - 14
    assert read() == AccountingSettings(kept_since=None, has_gpus=True)
