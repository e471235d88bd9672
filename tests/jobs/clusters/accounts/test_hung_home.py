import os
import signal
import subprocess

from jobs.clusters.accounts.unix_accounts import ACCOUNT_SCRIPT


def test_account_is_described_although_stat_cannot_be_killed(tmp_path):
    (tmp_path / "timeout").write_text("#!/bin/sh\nexec sleep 600\n")
    (tmp_path / "timeout").chmod(0o755)
    with subprocess.Popen(
        ["bash", "-c", ACCOUNT_SCRIPT, "jobdeck", "root"],
        env={"PATH": f"{tmp_path}:{os.environ['PATH']}"},
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
        start_new_session=True,
    ) as script:
        try:
            _, place, home, *groups = script.communicate(timeout=60)[0].splitlines()
        finally:
            os.killpg(script.pid, signal.SIGKILL)

    assert (place, home, groups[0]) == ("local", "", "root")
