"""A pytest plugin whose `slurm_centre` fixture is Slurm 24.11, set up as at a national centre.

- Partitions: compute (cn1 and cn2, with 8 CPUs each), gpu (two A100, of which a user may have one),
  the hidden partition service, and private, which is only for the Unix group bio.
- Accounts: chem (ada and ben), bio (cy) and staff (deckpoll, who is no operator). The QOS normal
  allows a day and 12 CPUs, and debug refuses more than 30 minutes or two jobs.
- A job_submit plugin refuses a job without an account, sends one with GPUs to gpu, and prints.
- PrivateData hides jobs, usage, users, accounts and reservations. Accounting answers for at most
  30 days at once. Requests are rate limited, the queue holds 500 jobs, and scrontab is on.
- Every command prints two harmless errors about slurm.conf, and a wrapper's banner on both streams.
- A second cluster, annex, has the node an1 and shares the accounting.
"""

from contextlib import contextmanager
from pathlib import Path

import pytest

from tests.support.schedulers.live_cluster import PATH, free_ports, started
from tests.support.schedulers.slurm import SlurmCluster
from tests.support.session.requirements import lacks, need_program, need_test_users
from tests.support.waiting import wait_for

SCRIPT = Path(__file__).with_name("slurm_centre.sh")
PREFIX = Path("/opt/jobdeck-slurm")
LIBRARIES = PREFIX / "usr/lib/x86_64-linux-gnu"
PORT_COUNT = 7


class SlurmCentre(SlurmCluster):
    # Unlike the programs in tools/, sreport is unpacked without being told where its libraries are.
    sreport = (
        f"{LIBRARIES}/ld-linux-x86-64.so.2",
        *("--library-path", f"{LIBRARIES}:{LIBRARIES}/slurm-wlm", f"{PREFIX}/usr/bin/sreport"),
    )

    def __init__(self, directory):
        super().__init__(directory)
        self.bin = str(directory / "bin")
        # A job must not find this machine's own, older srun first.
        self.env["PATH"] = f"{self.bin}:{PATH}"

    def process_settings(self, user):
        """A test's own commands get Slurm's programs without the wrappers."""
        settings = super().process_settings(user)
        settings["env"]["PATH"] = f"{PREFIX}/tools:{settings['env']['PATH']}"
        return settings

    def cancel_all(self):
        for cluster in ("centre", "annex"):
            listing = ("root", "squeue", f"--clusters={cluster}", "--all", "--noheader", "-o%F")

            def unfinished(listing=listing):
                return {each for each in self.run(*listing).split() if each.isdecimal()}

            if ids := unfinished():
                self.run("root", "scancel", "--quiet", f"--clusters={cluster}", *ids)
                wait_for(lambda: not unfinished())

    def manage(self, *words):
        self.run("root", "sacctmgr", "--immediate", *words)

    @contextmanager
    def operator(self, user):
        def is_known_as(level):
            shown = self.run(
                "root", "scontrol", "show", "assoc_mgr", f"users={user}", "flags=users"
            )
            return f"AdminLevel={level}" in shown

        self.manage("modify", "user", user, "set", "adminlevel=operator")
        try:
            wait_for(lambda: is_known_as("Operator"))
            yield
        finally:
            self.manage("modify", "user", user, "set", "adminlevel=none")
            wait_for(lambda: is_known_as("None"))

    @contextmanager
    def federated(self):
        """Join both clusters into a federation for a while. Only annex has the feature small."""

        def members(cluster):
            shown = self.run("root", "scontrol", f"--clusters={cluster}", "show", "federation")
            return shown.count("FedState:ACTIVE")

        self.manage("modify", "cluster", "annex", "set", "features=small")
        self.manage("add", "federation", "nation", "clusters=centre,annex")
        try:
            wait_for(lambda: members("centre") == members("annex") == 2)
            yield
        finally:
            self.cancel_all()
            self.manage("delete", "federation", "nation")
            wait_for(lambda: members("centre") == members("annex") == 0)


@pytest.fixture(scope="module")
def slurm_centre():
    if not (PREFIX / "tools").is_dir():
        lacks("Slurm 24.11", f"bash tests/support/schedulers/slurm_centre.sh install {PREFIX}")
    for program in ("munged", "mariadbd"):
        need_program(program)
    need_test_users()
    ports = str(free_ports(PORT_COUNT))
    with started(SCRIPT, SLURM_PREFIX=str(PREFIX), SLURM_BASE_PORT=ports) as directory:
        yield SlurmCentre(directory)
