"""The submit command and the amended file really run, with a stand-in for llsubmit."""

import os
import signal
import subprocess
import sys
from dataclasses import replace

import pytest

from scheduler.adapters.base import Installation
from scheduler.adapters.capabilities import ExitCodeFiles
from scheduler.adapters.loadleveler import LoadLevelerAdapter
from scheduler.model.commands import Reply
from scheduler.model.errors import Refused
from scheduler.model.requests import Submission
from scheduler.submit_once import reserve_submission, submit_once
from tests.support.session.requirements import need_program

# Like the real one, it spools the file. It gives every job the same id.
LLSUBMIT = """#!/bin/bash
if grep -q '^# @ class = closed$' "$1"; then
    echo 'llsubmit: This job has not been submitted to LoadLeveler.' >&2
    exit 255
fi
install -m 700 "$1" "${0%/*}/spooled"
echo 'llsubmit: Processed command file through Submit Filter: "/etc/filter.1".' >&2
echo 'llsubmit: The job "head.example.org.7" has been submitted.'
"""


class Site:
    def __init__(self, root):
        self.root = root
        self.directory = root / "it's $my job [1]\n# @ queue"
        self.directory.mkdir()
        (root / "llsubmit").write_text(LLSUBMIT)
        (root / "llsubmit").chmod(0o755)
        self.adapter = LoadLevelerAdapter(self.run, Installation(str(root)))
        self.submissions = 0

    def run(self, command):
        done = subprocess.run(command.argv, cwd=command.directory, capture_output=True)
        return Reply(done.returncode, done.stdout, done.stderr)

    def submit(self, text, script="job.sh"):
        (self.directory / script).write_text(text)
        self.submissions += 1
        submission = Submission(
            name="test", directory=str(self.directory), script=script, script_text=text
        )
        reserve_submission(self.adapter, submission, str(self.submissions))
        assert submit_once(self.adapter, submission, str(self.submissions)) == "head.7"
        assert (self.directory / script).read_text() == text

    def start(self, *arguments, step=0, directory=""):
        return subprocess.Popen(
            # A shell cannot trap a signal that was ignored at its start, as under nohup.
            ["env", "--default-signal", self.root / "spooled", *arguments],
            cwd=self.directory / directory,
            env={"PATH": os.environ["PATH"], "LOADL_STEP_ID": f"head.example.org.7.{step}"},
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
            start_new_session=True,
        )

    def finish(self, *arguments, typed="", **where):
        with self.start(*arguments, **where) as process:
            output, _ = process.communicate(typed, timeout=30)
        return process.returncode, output

    def codes(self):
        return self.adapter.require(ExitCodeFiles).exit_codes_left(str(self.directory), "head.7")


@pytest.fixture
def site(tmp_path):
    return Site(tmp_path)


@pytest.mark.parametrize(
    ("text", "code", "output"),
    [
        ("#!/bin/bash\necho hello", 0, "hello\n"),
        ("#!/bin/bash\ncd /\nexit 3\n", 3, ""),
        ("#!/bin/bash\ntrap 'echo tidy; exit 4' EXIT\n", 4, "tidy\n"),
        ("#!/bin/bash\nexec sh -c 'exit 5'\n", 5, ""),
        ("#!/bin/bash\nset -e\nfalse\necho more\n", 1, ""),
        ("#! /bin/sh -e\nfalse\necho more\n", 1, ""),
        ("#!/bin/bash\nkill -KILL $$\n", 137, ""),
        (f"#!{sys.executable}\nprint(6 * 7)\nraise SystemExit(6)\n", 6, "42\n"),
        ("#!/no/such/shell\n", 127, ""),
        ("echo no first line\n", 0, "no first line\n"),
        ("#!/bin/bash\nenv | grep -c '^_[a-z]'\n", 1, "0\n"),
    ],
)
def test_script_does_what_it_would_and_leaves_its_code(site, text, code, output):
    site.submit(text)
    assert site.codes() == {}
    assert site.finish() == (code, output)
    assert site.codes() == {"head.7.0": code}


@pytest.mark.parametrize("first_line", ["#!{}", "# @ shell = {}"])
def test_csh(site, first_line):
    site.submit(first_line.format(need_program("tcsh")) + "\n@ n = 3 + 4\nexit $n\n")
    site.finish()
    assert site.codes() == {"head.7.0": 7}


@pytest.mark.parametrize("script", ["-rf.sh", "é $(x).sh"])
def test_script_runs_as_it_was_submitted_with_its_input_and_arguments(site, script):
    site.submit('#!/bin/bash\ncat; echo "$2"\n', script)
    (site.directory / script).write_text("exit 9\n")
    assert site.finish("a", "b c", typed="input\n") == (0, "input\nb c\n")
    assert (site.root / "spooled").read_text().count("\n# @ queue") == 1


def test_each_step_runs_its_own_program_and_has_its_own_code(site):
    (site.directory / "sub").mkdir()
    program = site.directory / "sub/solve"
    program.write_text('#!/bin/sh\necho "solving $1"\nexit 2\n')
    program.chmod(0o755)
    site.submit(
        "#!/bin/bash\n# @ queue\n# @ executable = ./job.sh\n# @ queue\n"
        "# @ executable = solve\n# @ initialdir = sub\n# @ queue\n# @ queue\necho script\n"
    )
    assert site.finish(step=0) == site.finish(step=1) == (0, "script\n")
    assert site.finish("it", step=3, directory="sub") == (2, "solving it\n")
    assert site.codes() == {"head.7.0": 0, "head.7.1": 0, "head.7.3": 2}


@pytest.mark.parametrize("name", ["TERM", "INT", "HUP", "XCPU", "KILL", "USR1"])
def test_signal_reaches_the_script_and_a_stopped_step_is_no_success(site, name):
    site.submit(
        f"#!{sys.executable}\nimport os, signal\n"
        "caught = {signal.SIGTERM, signal.SIGINT, signal.SIGHUP, signal.SIGXCPU, signal.SIGUSR1}\n"
        "signal.pthread_sigmask(signal.SIG_BLOCK, caught)\n"
        "print('ready', flush=True)\nprint(signal.sigwait(caught).name)\n"
    )
    with site.start() as process:
        assert process.stdout.readline() == "ready\n"
        os.killpg(process.pid, signal.Signals[f"SIG{name}"])
        assert process.stdout.read() == ("" if name == "KILL" else f"SIG{name}\n")
    assert site.codes() == ({"head.7.0": 0} if name == "USR1" else {})


def test_step_that_is_run_again_forgets_its_first_code(site):
    site.submit("#!/bin/bash\n[ ! -e again ] || kill -KILL 0\ntouch again\n")
    site.finish()
    assert site.codes() == {"head.7.0": 0}
    site.finish()
    assert site.codes() == {}


def test_reused_id_finds_no_old_code(site):
    site.submit("#!/bin/bash\n")
    site.finish()
    site.submit("#!/bin/bash\nexit 3\n")
    assert site.codes() == {}
    site.finish()
    assert site.codes() == {"head.7.0": 3}


def test_refusal_leaves_an_earlier_jobs_code(site):
    site.submit("#!/bin/bash\n")
    site.finish()
    with pytest.raises(Refused, match="has not been submitted"):
        site.submit("# @ class = closed\n")
    assert site.codes() == {"head.7.0": 0}


def test_missing_llsubmit_is_a_refusal(site):
    site.adapter.installation = replace(site.adapter.installation, bin=str(site.root / "none"))
    with pytest.raises(Refused, match="none/llsubmit"):
        site.submit("true\n")


def test_unfinished_file_and_unknown_job_have_no_code(site):
    site.submit("true\n")
    (site.directory / ".jobdeck/job-head.7/exit-0").touch()
    assert site.codes() == {}
    for job_id in ("head.8", "999998", "../head.7"):
        assert (
            site.adapter.require(ExitCodeFiles).exit_codes_left(str(site.directory), job_id) == {}
        )
