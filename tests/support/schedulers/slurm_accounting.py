"""Moves Slurm's records of real jobs into the past, and asks sreport what it makes of them."""

from collections import Counter
from contextlib import contextmanager
from datetime import UTC, timedelta

from tests.support.waiting import wait_for


class PastJobs:
    """The jobs named past-SOMETHING. Their times are set in hours from `origin`."""

    def __init__(self, slurm, cluster, origin):
        self.slurm, self.cluster, self.origin = slurm, cluster, origin

    def submit(self, user, name, *arguments, script="true"):
        return self.slurm.sbatch(user, f"-Jpast-{name}", *arguments, f"--wrap={script}")

    def sql(self, statement):
        socket = f"--socket={self.slurm.directory}/run/mysql.sock"
        client = ("mariadb", "--no-defaults", socket, "--skip-column-names", "slurm_acct_db")
        return self.slurm.run("root", *client, f"--execute={statement}").split()

    def records(self, name, condition="time_end > 0"):
        return self.sql(
            f"SELECT job_db_inx FROM {self.cluster}_job_table WHERE job_name = 'past-{name}' "
            f"AND time_start > 0 AND tres_alloc != '' AND {condition} ORDER BY job_db_inx"
        )

    def move(self, name, *spans, suspended=None):
        """Give each record of the job a start and an end, which is None while the job goes on."""
        ended = sum(end is not None for _, end in spans)

        def recorded():
            found = self.records(name, "TRUE")
            return len(found) == len(spans) and len(self.records(name)) == ended and found

        for record, (start, end) in zip(wait_for(recorded), spans, strict=True):
            began = self._at(start)
            self.sql(
                f"UPDATE {self.cluster}_job_table SET time_submit = {began - 900}, "
                f"time_eligible = {began - 900}, time_start = {began}, time_end = {self._at(end)} "
                f"WHERE job_db_inx = {record}"
            )
            if suspended:
                self._move_suspension(record, *map(self._at, suspended))

    def _move_suspension(self, record, start, end):
        table, row = f"{self.cluster}_suspend_table", f"WHERE job_db_inx = {record}"
        wait_for(lambda: self.sql(f"SELECT 1 FROM {table} {row}"))
        self.sql(f"UPDATE {table} SET time_start = {start}, time_end = {end} {row}")
        # Until a suspension is over, the job's record has its start in place of its length.
        self.sql(f"UPDATE {self.cluster}_job_table SET time_suspended = {abs(end - start)} {row}")

    def _at(self, hours):
        return 0 if hours is None else round(self.origin.timestamp() + 3600 * hours)

    def roll_up(self, days):
        """Have Slurm add up this many days on each side of the origin."""
        # sreport has nothing on a time when the cluster had not registered its size.
        events = f"{self.cluster}_event_table"
        self.sql(
            f"INSERT INTO {events} (time_start, time_end, node_name, cluster_nodes, reason, tres) "
            f"SELECT {self._at(-24 * days)}, {self._at(24 * days)}, '', cluster_nodes, 'past', "
            f"tres FROM {events} WHERE node_name = '' AND state = 0 AND tres != '' LIMIT 1"
        )
        span = (_written(self.origin + timedelta(days=each)) for each in (-days, days))
        self.slurm.run("root", "env", "TZ=UTC", "sacctmgr", "--immediate", "rollup", *span)

    def sreport(self, start, end, by, tres):
        """Return the seconds of a resource by user or by account, leaving out those with none."""
        text = self.slurm.run(
            *("root", "env", "TZ=UTC", *self.slurm.sreport),
            *("-nP", "-tseconds", f"--tres={tres}", "cluster"),
            *("AccountUtilizationByUser", f"start={_written(start)}", f"end={_written(end)}"),
            "format=login,account,used",
        )
        seconds = Counter()
        for user, account, used in (line.split("|") for line in text.splitlines()):
            if user:
                seconds[{"user": user, "account": account}[by]] += int(used)
        return +seconds


def _written(moment):
    return f"{moment.astimezone(UTC):%Y-%m-%dT%H:%M:%S}"


def reported(portal, query):
    """Return the usage report, once the portal has read what it needs for it."""

    def finished():
        portal.work()
        report = portal.call("GET", f"usage-report?{query}")
        return not report["is_reading"] and report

    return wait_for(finished)


def seconds_in(report, figure):
    return +Counter({each["value"]: round(3600 * each[figure]) for each in report["items"]})


@contextmanager
def coordinator_of_chem(slurm, name):
    role = ("coordinator", "account=chem", f"names={name}")
    slurm.run("root", "sacctmgr", "--immediate", "add", *role)
    try:
        yield
    finally:
        slurm.run("root", "sacctmgr", "--immediate", "delete", *role)


@contextmanager
def past_jobs(slurm, cluster, origin):
    jobs = PastJobs(slurm, cluster, origin)
    try:
        yield jobs
    finally:
        slurm.cancel_all()
        jobs.sql(f"DELETE FROM {cluster}_job_table WHERE job_name LIKE 'past-%'")
        jobs.sql(f"DELETE FROM {cluster}_event_table WHERE reason = 'past'")
