"""A replayed queue of many users, in which 2% of the jobs change from each poll to the next."""

import random
import threading
import time
from contextlib import contextmanager
from itertools import accumulate, count
from operator import add

from scheduler.adapters.slurm.listing.fingerprints import COLUMNS
from tests.benchmarks.queue.long_queue import JOBS, REPLAYED_ENDINGS

USERS = 1000
# These groups have no names on this machine, so they are known by their numbers.
GROUPS = {f"user{number}": str(70_000 + number % (USERS // 10)) for number in range(USERS)}
# Seven users in ten have jobs. The busiest has about 2% of them, and the least busy 0.03%.
OWNERS = [name for number, name in enumerate(GROUPS) if number < 0.7 * USERS]
SHARES = list(accumulate(1 / (rank + 10) for rank in range(len(OWNERS))))
STAGES = [
    {"State": "PENDING", "Reason": "JobHeldUser"},
    {"State": "PENDING", "Reason": "Priority"},
    {"State": "RUNNING", "Reason": "None", "NodeList": "node01"},
    {"State": "COMPLETED", "Reason": "None", "NodeList": "node01"},
]


class BusyQueue:
    def __init__(self, programs, slurm, job_id):
        layout = "--Format=" + ",".join(f"{name}:\t" for name in COLUMNS)
        squeue = ["env", "SLURM_TIME_FORMAT=%s", "squeue", "-h", "--noconvert", layout]
        real = slurm.run("root", *squeue, f"--jobs={job_id}")
        self._example = dict(zip(COLUMNS, real.split("\t"), strict=False))
        self._programs, self._chance, self._ids = programs, random.Random(1), count(10_000_000)
        self._jobs, self._lines, self._ended = {}, {}, []
        for _ in range(JOBS):
            self._submit(self._chance.choice([0, 1, 1, 2, 2]))
        self._write()

    @contextmanager
    def changing(self, rig):
        has_ended = threading.Event()

        def change_after_each_poll():
            seen = None
            while not has_ended.wait(1):
                if seen != (seen := rig.status("polled_at")):
                    self._change()

        changer = threading.Thread(target=change_after_each_poll)
        changer.start()
        try:
            yield
        finally:
            has_ended.set()
            changer.join()

    def _change(self):
        """Move jobs on by one stage. One that ends is listed once more, and a new one follows."""
        while self._ended:
            del self._lines[self._ended.pop()]
        changes = 0
        for number in self._chance.sample(list(self._jobs), JOBS // 50):
            owner, stage = self._jobs[number]
            self._set(number, owner, stage + 1)
            changes += 1
            if STAGES[stage + 1] is STAGES[-1]:
                del self._jobs[number]
                self._ended.append(number)
                self._submit(self._chance.choice([0, 1]))
                changes += 1
            if changes >= JOBS // 50:
                break
        self._write()

    def _submit(self, stage):
        (owner,) = self._chance.choices(OWNERS, cum_weights=SHARES)
        self._set(next(self._ids), owner, stage)

    def _set(self, number, owner, stage):
        job = self._example | STAGES[stage] | {"JobArrayID": str(number), "Name": f"run-{number}"}
        job |= {"UserName": owner, "GroupID": GROUPS[owner], "Account": GROUPS[owner]}
        if "NodeList" in STAGES[stage]:
            job["StartTime"] = job["SubmitTime"]
        if STAGES[stage] is STAGES[-1]:
            job["EndTime"] = str(int(time.time()))
        self._jobs[number] = (owner, stage)
        self._lines[number] = "".join(map(add, job.values(), REPLAYED_ENDINGS))

    def _write(self):
        draft = self._programs / "replay.new"
        draft.write_text("".join(self._lines.values()))
        draft.replace(self._programs / "replay")
