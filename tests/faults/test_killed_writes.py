"""A portal is killed while it uploads and copies, on its own machine and over SSH."""

import fcntl
import os
import re
import signal
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

from tests.support.portals.deployments import PersonalDeployment, write_as_ada
from tests.support.portals.personal import LOCAL_CONFIG
from tests.support.waiting import wait_for

MEBIBYTE = 1024 * 1024


class TwoMachines(PersonalDeployment):
    def _configuration(self, login):
        return LOCAL_CONFIG + super()._configuration(login)


@contextmanager
def slow_to_open(path):
    """Whoever opens the file waits, because this process holds a lease on it."""
    with path.open("r+b") as file:
        fcntl.fcntl(file, fcntl.F_SETSIG, signal.SIGURG)  # which is ignored, unlike SIGIO
        fcntl.fcntl(file, fcntl.F_SETLEASE, fcntl.F_WRLCK)
        yield


def test_nothing_half_made_is_listed_or_left(tmp_path, slurm):
    with TwoMachines(tmp_path, slurm) as deployment, ThreadPoolExecutor(8) as users:
        api, is_killed = deployment.start().api, threading.Event()
        deployment.callback(is_killed.set)
        here, there = deployment.new_job("", cluster="local"), deployment.new_job("")
        original = deployment.new_job("")
        slow = Path(original["directory"], "slow")
        write_as_ada(slow)
        homes = [deployment.portal.home / "jobdeck", deployment.home / "jobdeck"]
        for home in homes:
            (home / "templates").mkdir(mode=0o777)
            (home / "templates").chmod(0o777)
            (home / ".jobdeck-0123456789abcdef.part").touch()  # another portal's, on the same home
        places = [*homes, *(home / "templates" for home in homes)]
        places += [Path(job["directory"]) for job in (here, there)]

        def contents():
            return {place / name for place in places for name in os.listdir(place)}

        def upload(job):
            def body():
                yield bytes(MEBIBYTE)
                is_killed.wait(60)

            length = {"Content-Length": str(2 * MEBIBYTE)}
            api.put(f"jobs/{job['id']}/files/job.sh", content=body(), headers=length)

        def save_as_template():
            (csrf,) = [
                value for name, value in deployment.browser.cookies.items() if "csrf" in name
            ]
            form = {"name": "Half", "csrfmiddlewaretoken": csrf}
            deployment.browser.post(f"/jobs/{original['id']}/save-as-template/", data=form)

        def listed():
            pages = [
                deployment.browser.get(f"/jobs/{job['id']}/files/").text for job in (here, there)
            ]
            assert all("job.sh" in page for page in pages)
            drafts = [re.findall(r"\S+\.part", page) for page in pages]
            return api.call("GET", "jobs"), api.call("GET", "templates"), drafts

        before, listed_before = contents(), listed()
        with slow_to_open(slow):
            requests = [
                users.submit(upload, here),
                users.submit(upload, there),
                users.submit(api.post, "jobs", json={"copy_of": original["id"]}),
                users.submit(
                    api.post, "jobs", json={"path": str(slow.parent), "cluster": "oakley"}
                ),
                users.submit(api.patch, f"jobs/{original['id']}", json={"cluster": "local"}),
                users.submit(save_as_template),
            ]
            wait_for(lambda: len(contents() - before) == len(requests))
            assert listed() == listed_before
            deployment.kill("portal")
            is_killed.set()
        assert all(isinstance(each.exception(), Exception) for each in requests)
        assert contents() != before

        deployment.revive("portal")
        deployment.wait_until_up()

        assert listed() == listed_before
        wait_for(lambda: contents() == before)
        assert Path(here["directory"], "job.sh").read_text() == "#!/bin/bash\n\n"
        assert "Traceback" not in deployment.log
