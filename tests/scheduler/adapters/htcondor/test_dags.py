"""What HTCondor's adapter reads from a DAG's files, and from the logs that DAGMan leaves."""

from datetime import UTC, datetime

import pytest

from scheduler.adapters.base import Installation
from scheduler.adapters.capabilities import Dags
from scheduler.adapters.htcondor.adapter import HTCondorAdapter
from scheduler.adapters.htcondor.dags import description
from scheduler.model.commands import Reply
from scheduler.model.dags import Link, NodeOutput
from scheduler.model.dependencies import After
from scheduler.model.errors import Refused, TooLarge
from scheduler.model.records import JobRecord
from scheduler.model.requests import JobOptions, Submission
from scheduler.model.states import State
from scheduler.transports.local import LocalTransport

STEP = "executable = /bin/true\noutput = $(JOB).out\nqueue\n"
TRANSPORT = LocalTransport()


class Project:
    """A directory with a DAG in it, beside a pool whose queue is empty."""

    def __init__(self, directory):
        self.directory = directory
        self.adapter = HTCondorAdapter(self._run, Installation())
        self.dags = self.adapter.require(Dags)
        self.write({"a.sub": STEP})

    def _run(self, command):
        return Reply(0) if "condor_q" in command.argv else TRANSPORT.run(command)

    def write(self, files):
        for name, text in files.items():
            (self.directory / name).parent.mkdir(exist_ok=True)
            (self.directory / name).write_bytes(text.encode())

    def submission(self, text, script="d.dag", **details):
        directory = str(self.directory)
        return Submission(name="x", directory=directory, script=script, script_text=text, **details)

    def problems(self, text):
        return [(each.line, each.message) for each in self.dags.check(self.submission(text))]

    def progress(self, text, state, job_id="10"):
        job = JobRecord(
            id=job_id,
            submission_id=job_id,
            state=State(state),
            directory=str(self.directory),
            started_at=None if state == "queued" else datetime.now(UTC),
        )
        return self.dags.progress(job, f"{self.directory}/d.dag", text)

    def states(self, *arguments):
        nodes = self.progress(*arguments).nodes
        return {each.name: f"{each.state} {each.note}".strip() for each in nodes}


@pytest.fixture
def project(tmp_path):
    return Project(tmp_path)


def jobs(names):
    return "".join(f"JOB {name} a.sub\n" for name in names.split())


def event(number, job, *lines):
    cluster, _, process = str(job).partition(".")
    heading = f"{number:03} ({int(cluster):03}.{int(process or 0):03}.000) 2026-01-02 10:00:00 Text"
    return "\n".join([heading, *(f"\t{each}" for each in lines), "...\n"])


def submitted(job, node):
    return event(0, job, f"DAG Node: {node}")


def ended(job, code, number=5):
    return event(number, job, f"(1) Normal termination (return value {code})")


def dagman_log(job_id, *lines):
    start = f"** condor_scheduniv_exec.{job_id}.0 (CONDOR_DAGMAN) STARTING UP"
    return "".join(f"01/02/26 10:00:00 {each}\n" for each in (start, *lines))


def logged_submit(node, job):
    return f"Event: ULOG_SUBMIT for HTCondor Node {node} ({job}.0.0) {{01/02/26 10:00:00}}"


def test_every_kind_of_command_is_read_without_complaint(project):
    inner = "JOB x ../a.sub\nJOB y ../a.sub\nJOB z ../a.sub\nPARENT x CHILD y z\n"
    project.write({"part/in.dag": inner, "more.dag": "JOB extra a.sub\r\n", "b c/b.sub": STEP})
    text = """# A comment
parent A child B \\
  # Another
  part
Job A a.sub
JOB B b.sub DIR "b c"
JOB skipped nonesuch.sub NOOP
JOB old nonesuch.sub DONE
JOB inline {
    executable = /bin/true
    JOB ignored x
}
JOB newer @=end
    executable = /bin/true
@end
SUBMIT-DESCRIPTION shared {
    executable = /bin/true
}
JOB uses shared
SPLICE part in.dag DIR part
INCLUDE more.dag
SUBDAG EXTERNAL sub more.dag
SERVICE watch a.sub
FINAL end a.sub
PARENT part skipped old inline newer uses extra B CHILD sub
RETRY ALL_NODES 2 UNLESS-EXIT 9
VARS A words="a \\"b\\"" n="1"
SCRIPT DEFER 4 10 PRE A /bin/true $JOB
ABORT-DAG-ON A 3
CONFIG dagman.config
SOMETHING_NEW A
"""
    assert project.problems(text) == []
    dag = project.dags.outline(project.submission(text))
    names = "A B skipped old inline newer uses part+x part+y part+z extra sub watch end"
    assert " ".join(each.name for each in dag.nodes) == names
    assert dag.links[:2] == (Link(("part+x",), ("part+y", "part+z")), Link(("A",), ("B", "part+x")))
    assert dag.links[2].parents[:2] == ("part+y", "part+z")
    assert dag.links[3] == Link(("sub",), ("end",), After.END)


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("PARENT B CHILD A", "would wait for each other: "),
        ("PARENT A CHILD C", "There is no node C."),
        ("RETRY b 2", "There is no node b."),
        ("JOB A a.sub", "The name A is already taken, at line 1."),
        ("JOB C", "JOB needs a name and a file."),
        ("JOB a+b a.sub", "DAGMan does not allow a+b"),
        ("JOB C c.sub DIR work", "The submit file work/c.sub does not exist."),
        ("JOB C lost.sub", "The executable lost.sh does not exist."),
        ("JOB C {", "This submit description is never closed."),
        ("SCRIPT POST A tidy.sh", "The script tidy.sh does not exist."),
        ("SCRIPT PRE A windows.sh", "windows.sh was saved on Windows"),
        ("SCRIPT PRE A /etc/passwd", "The script /etc/passwd is not executable."),
        ("SUBDAG EXTERNAL C c.dag", "The DAG file c.dag does not exist."),
        ("SPLICE C c.dag", "The DAG file c.dag does not exist."),
        ("INCLUDE loop.dag", "In loop.dag, line 1: loop.dag brings itself in again"),
        ("INCLUDE marked.dag", "In marked.dag, line 1: The file begins with a byte-order mark"),
        ("PARENT A B", "Write PARENT and its nodes, then CHILD"),
        ("PARNET A CHILD B", "Did you mean PARENT?"),
    ],
)
def test_mistake_is_pointed_out_on_its_line(project, line, message):
    project.write({"loop.dag": "INCLUDE loop.dag", "marked.dag": "\ufeffJOB C a.sub"})
    project.write({"lost.sub": "executable = lost.sh\nqueue", "windows.sh": "#!/bin/sh\r\ntrue"})
    [(number, found)] = project.problems(f"{jobs('A B')}PARENT A CHILD B\n{line}\n")
    assert number == 4
    assert message in found


def test_splices_that_multiply_without_bound_are_refused(project, monkeypatch):
    monkeypatch.setattr(description, "MAX_COMMANDS", 5000)
    project.write({f"{n}.dag": f"SPLICE a {n + 1}.dag\nSPLICE b {n + 1}.dag" for n in range(9)})
    project.write({"9.dag": "CONFIG x\n" * 20})
    with pytest.raises(TooLarge, match="over 5,000 commands"):
        project.problems("SPLICE a 0.dag")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (JobOptions(memory_bytes=2**30), "“memory” does not reach the nodes"),
        (JobOptions(array="1-3"), "“array” does not reach the nodes"),
        (JobOptions(arguments=("-no_submit",)), "no DAG to follow"),
        (JobOptions(arguments=("-DoRescueFrom", "1")), "would not start where you choose"),
    ],
)
def test_option_that_cannot_apply_is_pointed_out_and_refused(project, options, message):
    submission = project.submission(jobs("A"), options=options)
    [problem] = project.dags.check(submission)
    assert message in problem.message
    assert getattr(options, problem.option)
    with pytest.raises(Refused, match=message):
        project.adapter.submit_command(submission)


def test_priority_and_further_arguments_are_passed_on(project):
    options = JobOptions(priority=-5, arguments=("-maxjobs", "4"))
    command = project.adapter.submit_command(project.submission(jobs("A"), options=options))
    assert str(command).endswith("-force -batch-name x -priority -5 -maxjobs 4 d.dag")


def test_state_of_a_node_follows_its_scripts_retries_and_tasks(project):
    text = jobs("again final judged saved pre refused many held later") + (
        "RETRY again 1\nRETRY final 1 UNLESS-EXIT 9\nPARENT pre CHILD later\n"
        "SCRIPT POST judged /bin/true\nSCRIPT POST saved /bin/true\n"
    )
    events = [
        *(submitted(11, "again"), ended(11, 3), submitted(12, "final"), ended(12, 9)),
        *(submitted(13, "judged"), ended(13, 0), submitted(14, "saved"), ended(14, 1)),
        *(ended(14, 0, number=16), submitted(15, "many"), submitted("15.1", "many")),
        *(ended(15, 0), event(1, "15.1"), submitted(16, "held"), event(12, 16)),
    ]
    lines = [
        "DAGMAN_LOG_ON_NFS_IS_ERROR setting: False",
        "PRE Script of Job pre failed with status 1",
        "Submitting HTCondor Node refused job(s)...",
        "ERROR: submit attempt failed",
        "Job submit failed after 6 tries.",
    ]
    project.write({"d.dag.nodes.log": "".join(events), "d.dag.dagman.out": dagman_log(10, *lines)})
    assert project.states(text, "running") == {
        "again": "queued to be retried after exit code 3",
        "final": "failed exit code 9",
        "judged": "running its POST script runs",
        "saved": "completed",
        "pre": "failed its PRE script failed with status 1",
        "refused": "failed its job could not be submitted",
        "many": "running",
        "held": "held",
        "later": "draft an earlier node failed",
    }
    assert project.progress(text, "running").problem == "ERROR: submit attempt failed"


def test_removed_node_has_failed_unless_the_whole_dag_was_stopped(project):
    why = "  Error: HTCondor reported ULOG_JOB_ABORTED event for job proc (11.0.0)"
    log = dagman_log(10, logged_submit("A", 11), "Node Name: A", why)
    project.write({"d.dag.nodes.log": submitted(11, "A") + event(9, 11), "d.dag.dagman.out": log})
    assert project.states(jobs("A"), "failed") == {"A": "failed its job was removed"}
    assert project.states(jobs("A"), "cancelled") == {"A": "cancelled"}


def test_logs_of_another_run_are_not_taken_for_this_one(project):
    log = dagman_log(10, logged_submit("A", 11))
    project.write({"d.dag.nodes.log": submitted(11, "A") + ended(11, 3), "d.dag.dagman.out": log})
    assert project.states(jobs("A"), "failed") == {"A": "failed exit code 3"}
    assert project.states(jobs("A"), "queued", "20") == {"A": "draft"}
    assert project.states(jobs("A"), "completed", "5") == {"A": "ended"}
    assert "are gone" in project.progress(jobs("A"), "completed", "5").problem


def test_run_is_found_in_the_log_of_a_dagman_that_does_not_name_itself_after_its_job(project):
    lines = ("Workflow batch-id: <10.0>", "PRE Script of Node A failed with status 2")
    log = dagman_log(10, *lines).replace("condor_scheduniv_exec.10.0", "condor_dagman")
    project.write({"d.dag.dagman.out": log})
    assert project.states(jobs("A"), "failed") == {
        "A": "failed its PRE script failed with status 2"
    }


def test_only_output_that_would_be_overwritten_is_to_be_kept(project):
    tasks = "executable = /bin/true\noutput = many.$(Process)\nerror = $(Cluster).err\nqueue 2"
    items = "executable = /bin/true\noutput = $(item).out\nqueue item in (a, b)"
    project.write({"tasks.sub": tasks, "items.sub": items, "in.dag": jobs("deep")})
    project.write(dict.fromkeys(("done.out", "A(1).out", "many.0", "many.0.bak", "12.err"), "x"))
    project.write({"deep.out": "x", "input.out": "x", "d.dag.rescue001": "DONE done\n"})
    project.write({"d.dag.dagman.out": dagman_log(10, logged_submit("many", 12), "Writing Rescue")})
    text = jobs("done A(1)") + "JOB many tasks.sub\nJOB list items.sub\nSUBDAG EXTERNAL sub in.dag"
    at = project.directory
    assert project.dags.plan(project.submission(text, from_rescue=True)).outputs == (
        NodeOutput(f"{at}/A(1).out"),
        NodeOutput(f"{at}/many.0", "12", "10"),
        NodeOutput(f"{at}/deep.out"),
    )
    assert NodeOutput(f"{at}/done.out") in project.dags.plan(project.submission(text)).outputs
