"""One user's submits and pages stay quick beside 20 who flood a site and 50 whose homes hang."""

import shutil
import statistics
import threading
import time
from collections import Counter, defaultdict
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from itertools import cycle
from pathlib import Path

import httpx
import psycopg
import pytest

from jobs.composer.bulk.submitting import MAX_JOBS
from tests.support.pages.http_clients import signed_in_to_site
from tests.support.portals.personal import Api
from tests.support.system.file_systems import hung
from tests.support.system.unix_accounts import Account
from tests.support.waiting import wait_for

pytestmark = pytest.mark.long

FLOODERS, HUNG_USERS = 20, 50
SUBMITS_EACH = 1000
SENT_SINGLY = 50  # A flooder sends the others together, as many at a time as are allowed.
HUNG_SUBMITS_EACH, HUNG_REQUESTS_EACH = 3, 6
JOIN_EVERY_SECONDS = 0.5  # The users of the crowd begin one after another.
SUBMIT_SECONDS, PAGE_SECONDS = 2, 0.25
PAGES = ("/jobs/", "/active/", "/history/", "/clusters/")
COPY_JOB = """
    INSERT INTO composer_job
    SELECT copy.*
    FROM composer_job job, generate_series(1, %(count)s) number, jsonb_populate_record(
        job, jsonb_build_object('id', %(last)s + number, 'name', 'job' || %(last)s + number)
    ) copy
    WHERE job.id = %(id)s
    RETURNING id
"""


@dataclass
class User:
    name: str
    api: Api
    job: dict  # It is held when it is submitted. The user's other jobs are copies of it.

    def submit(self, keys):
        for key in keys[:SENT_SINGLY]:
            self.api.call("POST", f"jobs/{key}/submit")
        for start in range(SENT_SINGLY, len(keys), MAX_JOBS):
            order = {"action": "submit", "jobs": keys[start : start + MAX_JOBS]}
            assert not self.api.call("POST", "job-actions", json=order)["skipped"]


class Crowd:
    def __init__(self, site, accounts, file_server):
        self.site, self.file_server = site, file_server
        self.database = site.enter_context(
            psycopg.connect(site.env["DATABASE_URL"], autocommit=True)
        )
        with ThreadPoolExecutor(3) as pool:
            users = list(pool.map(lambda each: self._user(each.name, each.home), accounts))
        self.flooders, self.hung_users = users[:FLOODERS], users[FLOODERS:]
        self.other = self._user("ben", site.sshd.home("ben"))
        self.pages = signed_in_to_site(site, "ben")

    def _user(self, name, home):
        directory = home / "work"
        directory.mkdir()
        (directory / "job.sh").write_text("#!/bin/bash\n#SBATCH --hold\n")
        shutil.chown(directory, name)
        api = self.site.api(name)
        api.timeout = 600
        new = {"path": f"{directory}/job.sh", "in_place": True}
        return User(name, api, api.call("POST", "jobs", json=new))

    def new_jobs(self, user, count):
        """They are copied in the database, as making 20,000 through the API takes long."""
        sequence = "pg_get_serial_sequence('composer_job', 'id')"
        (end,) = self.row(f"SELECT setval({sequence}, nextval({sequence}) + {count})")
        values = {"id": user.job["id"], "count": count, "last": end - count}
        return sorted(key for (key,) in self.database.execute(COPY_JOB, values))

    def row(self, query, *values):
        return self.database.execute(query, values).fetchone()

    def count_waiting(self, keys):
        query = "SELECT count(*) FROM composer_run WHERE state = 'submitting' AND job_id = ANY(%s)"
        return self.row(query, keys)[0]

    @contextmanager
    def homes_hanging(self):
        """Each hung user submits, and keeps asking for a file as a browser would."""
        has_ended, statuses, asking = threading.Event(), Counter(), []

        def keep_asking(user):
            while not has_ended.is_set():
                try:
                    statuses[user.api.get(f"jobs/{user.job['id']}/files/job.sh").status_code] += 1
                except httpx.RemoteProtocolError:  # nginx has closed an idle connection.
                    continue
                has_ended.wait(5)

        with ThreadPoolExecutor(HUNG_USERS * HUNG_REQUESTS_EACH) as pool, ExitStack() as stack:
            stack.enter_context(hung(self.file_server))
            stack.callback(has_ended.set)
            for user in self.hung_users:
                user.submit(self.new_jobs(user, HUNG_SUBMITS_EACH))
                asking += [pool.submit(keep_asking, user) for _ in range(HUNG_REQUESTS_EACH)]
                time.sleep(JOIN_EVERY_SECONDS)
            yield
            assert set(statuses) <= {503, 504}, statuses
        for each in asking:
            each.result()

    def time_other_user(self, times, page):
        """The submit is timed until `sbatch` has answered, which its marker records."""
        (key,) = self.new_jobs(self.other, 1)
        markers = Path(self.other.job["directory"], ".jobdeck")
        earlier, began = set(markers.glob("*/exit-code")), time.time()
        self.other.submit([key])
        (answer,) = wait_for(lambda: set(markers.glob("*/exit-code")) - earlier)
        times["Submit"].append(answer.stat().st_mtime - began)
        assert wait_for(answer.read_text) == "0\n"
        file = f"/api/v1/jobs/{key}/files/job.sh"
        for name, client, address in [
            ("Page", self.pages, page),
            ("Page", self.pages, "/jobs/"),
            ("File", self.other.api, self.site.address + file),
        ]:
            response = client.get(address)
            assert response.status_code == 200
            times[name].append(response.elapsed.total_seconds())


@pytest.fixture(scope="module")
def crowd(start_site, slurm):
    site = start_site(asks="password")
    homes = site.sshd.directory / "home"
    (file_server := homes / "file-server").mkdir()
    with ExitStack() as stack:
        accounts = []
        for place in [homes] * FLOODERS + [file_server] * HUNG_USERS:
            accounts.append(Account(place).add())
            stack.callback(accounts[-1].delete)
        names = ",".join(each.name for each in accounts)
        slurm.run("root", "sacctmgr", "-i", "add", "user", names, "account=chem")
        stack.callback(slurm.run, "root", "sacctmgr", "-i", "delete", "user", names)
        slurm.reconfigure()  # It then knows the new users' uids.
        stack.callback(slurm.cancel_all)
        stack.callback(site.close)
        yield Crowd(site, accounts, file_server)


def test_no_submit_is_lost_or_doubled(crowd, slurm):
    keys = [crowd.new_jobs(each, 15) for each in crowd.flooders]
    everyones = [key for some in keys for key in some]

    with crowd.homes_hanging(), ThreadPoolExecutor(FLOODERS) as pool:
        list(pool.map(User.submit, crowd.flooders, keys))
        wait_for(lambda: not crowd.count_waiting(everyones), timeout=600)

    flooders = ",".join(each.name for each in crowd.flooders)
    names = slurm.run("root", "squeue", f"--user={flooders}", "--noheader", "--format=%j").split()
    assert sorted(names) == sorted(f"job{key}" for key in everyones)
    assert not [each.log for each in crowd.site.processes if "Traceback" in each.log]


def test_other_user_is_not_held_up(crowd):
    keys = [crowd.new_jobs(each, SUBMITS_EACH) for each in crowd.flooders]
    everyones = [key for some in keys for key in some]
    phases, pages = defaultdict(lambda: defaultdict(list)), cycle(PAGES)

    def time_other_user(phase, count):
        for _ in range(count):
            crowd.time_other_user(phases[phase], next(pages))
            time.sleep(1)

    def flood(number):
        time.sleep(number * JOIN_EVERY_SECONDS)
        crowd.flooders[number].submit(keys[number])

    time_other_user("Alone", 8)
    with crowd.homes_hanging(), ThreadPoolExecutor(FLOODERS) as pool:
        began = time.monotonic()
        floods = [pool.submit(flood, number) for number in range(FLOODERS)]
        while not all(each.done() for each in floods):
            time_other_user("While the submits arrive", 1)
        for each in floods:
            each.result()
        seconds = time.monotonic() - began
        time_other_user("While they wait", 10)
        for worker in crowd.site.workers:
            worker.stop()
            worker.start()
        time_other_user("After the workers' restart", 10)
        waiting = crowd.count_waiting(everyones)
        runs = "SELECT count(*), count(DISTINCT job_id) FROM composer_run WHERE job_id = ANY(%s)"
        assert crowd.row(runs, everyones) == (len(everyones),) * 2

    print(f"\n{len(everyones):,} submits arrived in {seconds:.0f} s, and {waiting:,} still wait.")
    misses = []
    for phase, times in phases.items():
        print(phase)
        for name, taken in times.items():
            median, slowest = statistics.median(taken), max(taken)
            print(f"  {name}, {len(taken)} times: median {median:.3f} s, slowest {slowest:.3f} s")
        for name, target in (("Submit", SUBMIT_SECONDS), ("Page", PAGE_SECONDS)):
            misses += [(phase, name, round(each, 3)) for each in times[name] if each > target]
    assert waiting > len(everyones) / 2
    assert not [each.log for each in crowd.site.processes if "Traceback" in each.log]
    assert not misses
