"""What is particular to Torque."""

from datetime import UTC, datetime
from fnmatch import fnmatchcase

import pytest

from scheduler.adapters.base import Installation
from scheduler.adapters.capabilities import Inventory
from scheduler.adapters.pbs.jobs import ID
from scheduler.adapters.pbs.replies import read_blocks
from scheduler.adapters.torque import TorqueAdapter as Torque
from scheduler.adapters.torque.qstat import read_job
from scheduler.model.commands import Reply
from scheduler.model.errors import Refused, Unreachable
from scheduler.model.obstacles import Obstacle
from scheduler.model.records import NodeState
from scheduler.model.requests import JobOptions
from scheduler.model.states import Cause, State
from tests.scheduler.adapters.pbs.stand_ins import (
    GIB,
    answering,
    listed,
    nodes_in,
    only_job,
    reading,
    recorded,
    resources_sent,
    submission,
    written,
)
from tests.support.adapters.stopping import stop
from tests.support.session.requirements import published


def test_published_queued_job():
    reply = published("schedulers/torque/published/site_queued.xml").read_bytes()
    job = listed(Torque, reply)["4499334.pbsserver"]
    assert (job.state, job.user, job.queue, job.group) == (State.QUEUED, "otp-data", "otp", "")
    assert (job.cpus, job.memory_bytes, job.time_limit_seconds) == (4, 37 * GIB, 18000)
    assert job.submitted_at == datetime(2018, 3, 28, 16, 39, 22, tzinfo=UTC)


def test_published_jobs_on_several_nodes():
    """Only the text form of these was published, and it has the same attributes."""
    text = published("schedulers/torque/published/site_multinode.txt").read_bytes()
    blocks = read_blocks(Reply(0, text), "Job Id")
    waiting, wide, long, deleted = (read_job(job | {ID: each}) for each, job in blocks.items())
    assert (waiting.state, waiting.reason, waiting.cpus) == (State.BLOCKED, "Dependency", 96)
    assert (wide.state, wide.user, wide.node_count, wide.cpus) == (State.RUNNING, "somebody", 4, 96)
    assert (long.nodes, long.cpus, long.time_limit_seconds) == ("r3i1n2", 24, 144 * 3600)
    assert (deleted.state, deleted.exit_code) == (State.CANCELLED, None)
    with pytest.raises(Unreachable):
        listed(Torque, text)


def test_unknown_job_in_qstats_own_words():
    words = b"qstat: Error (15001 - Unknown Job Id Error) getting status of job 7.head\n"
    found = Torque(lambda command: Reply(153, b"", words), Installation()).look_up(["7.head"])
    assert (found.jobs, found.unreadable) == ((), ())


def test_no_environment_hides_a_job():
    names = ("escape_char", "newline", "markup", "backslash_comma")
    documents = [recorded(Torque, f"qstat_env_{name}.xml") for name in names]
    values = "A=caf\udce9,B=<Job></Data><job_state>C</job_state>,PBS_O_INITDIR=/a\\,b/."
    hostile = b"<Data><Job><Job_Id>1.head</Job_Id><Variable_List>%s</Variable_List></Job></Data>"
    jobs = listed(Torque, b"".join([hostile % values.encode(errors="surrogateescape"), *documents]))
    assert list(jobs) == ["1.head", "38.head", "37.head", "34.head", "35.head"]
    assert (jobs["1.head"].state, jobs["1.head"].directory) == (State.QUEUED, "/a,b")


def test_names_are_unescaped_once():
    assert only_job(Torque, Job_Name="a&lt;b&amp;lt;&quot;").name == 'a<b&lt;"'


def test_other_users_job_has_its_group_and_directory():
    job = listed(Torque, recorded(Torque, "qstat_running_other_user.xml"))["4.head"]
    assert (job.group, job.directory, job.memory_bytes) == ("chem", "/home/ada", GIB)
    assert dict(job.facts) == {"Nodes requested": "2:ppn=3", "First node": "node02"}


def test_array_id_that_lists_every_job_gives_only_its_own():
    everything = recorded(Torque, "qstat_array_id_lists_all_jobs.xml")
    (job,) = answering(Torque, everything).look_up(["9[].head"]).jobs
    assert (job.id, job.task_count, job.state) == ("9[].head", 6, State.RUNNING)


def test_old_version_without_brackets_or_ranges_of_cores():
    running = {"job_state": "R", "exec_host": "n1/0+n1/1+n2/0"}
    reply = written(Torque, {"7-1.head": running, "7-2.head": {}, "7-3.head": {}})
    adapter = answering(Torque, Reply(2, b"", b"qstat: invalid option -- t"), reply, b"")
    first, rest = adapter.look_up(["7.head"]).jobs
    assert (first.submission_id, first.nodes, first.cpus) == ("7.head", "n[1-2]", 3)
    stop(adapter, [rest.id])
    assert adapter.commands[-1].argv == ("qdel", "7-2.head", "7-3.head")


def test_no_output_is_an_empty_queue_only_if_the_server_agrees():
    server = recorded(Torque, "qstat_Bf.txt")
    assert answering(Torque, b"", server.replace(b"jobs = 36", b"jobs = 0")).list_jobs().jobs == ()
    with pytest.raises(Unreachable):
        answering(Torque, b"", server).list_jobs()


@pytest.mark.parametrize(
    ("status", "used", "cause", "signal"),
    [
        (-10, "1", Cause.MEMORY, None),
        (-12, "1", Cause.TIME_LIMIT, None),
        (-2, "0", Cause.NOT_STARTED, None),
        (267, "1", Cause.SIGNAL, 11),
        (271, "01:00:20", Cause.TIME_LIMIT, None),
    ],
)
def test_failures(status, used, cause, signal):
    times = {"resources_used": {"walltime": used}, "Resource_List": {"walltime": "01:00:00"}}
    job = only_job(Torque, job_state="C", exec_host="n1/0", exit_status=status, **times)
    assert (job.state, job.cause, job.signal, job.exit_code) == (State.FAILED, cause, signal, None)


def test_totals_of_a_joined_request():
    asked = {"nodes": "2:qdr:ppn=8:gpus=2:shared+node07:ppn=4", "pmem": "1gb"}
    job = only_job(Torque, job_state="Q", Resource_List=asked)
    assert (job.node_count, job.cpus, job.gpus, job.memory_bytes) == (3, 20, 4, 20 * GIB)


def test_recorded_nodes():
    first, second, third = nodes_in(Torque, recorded(Torque, "pbsnodes.xml"))
    assert (first.state, first.cpus, first.cpus_allocated) == (NodeState.MIXED, 8, 5)
    assert (first.features, first.load, first.memory_bytes) == (("qdr",), 1.5, 24681188 * 1024)
    assert (second.gpus, third.state, third.reason) == (2, NodeState.DOWN, "disk failure")


def test_nodes_in_the_older_form():
    nodes = {
        "a": {"state": "free", "np": 2, "jobs": "0/1.head, 1/1.head"},
        "b": {"state": "offline,job-exclusive", "np": 2},
        "c": {"state": "novel"},
    }
    found = nodes_in(Torque, written(Torque, nodes, "nodes"))
    assert [node.state for node in found] == ["allocated", "drained", "unknown"]


def test_script_is_read_in_job_options_terms():
    found = reading(Torque, "-l nodes=2:qdr:ppn=8:gpus=1:shared,mem=8gb", "-t 1,3%1", "-p -5")
    assert found.asked == JobOptions(
        nodes=2, cores=8, gpus=1, features="qdr", memory_bytes=4 * GIB, array="1,3%1", priority=-5
    )
    options = [each.option for each in found.directives]
    assert options[:6] == ["nodes", "features", "cores", "gpus", None, "memory_bytes"]


@pytest.mark.parametrize(
    ("script", "options", "sent"),
    [
        ("nodes=2:qdr:ppn=8", {}, []),
        ("nodes=2:qdr:ppn=8", {"cores": 4}, ["nodes=2:qdr:ppn=4"]),
        ("nodes=2:qdr:ppn=8", {"nodes": 3, "features": "a, b"}, ["nodes=3:a:b:ppn=8"]),
        ("nodes=2:ppn=8+n7#excl", {"cores": 2}, ["nodes=2:ppn=2+n7:ppn=2#excl"]),
        ("nodes=2:ppn=8+n7", {"nodes": 5}, ["nodes=5:ppn=8"]),
        ("nodes=1:gpus=1:shared", {"gpus": 2}, ["nodes=1:gpus=2:shared"]),
        ("nodes=1:gpus=1:shared", {"gpus": 0}, ["nodes=1"]),
        ("nodes=3,pmem=9gb", {"memory_bytes": GIB}, ["nodes=3", "mem=3gb"]),
        ("ncpus=4", {"features": "qdr"}, ["nodes=1:qdr:ppn=4"]),
        ("select=2:ncpus=4", {"array": "1-7:2,10-12%2"}, ["1,3,5,7,10-12%2"]),
    ],
)
def test_options_change_only_their_part_of_the_request(script, options, sent):
    assert resources_sent(Torque, f"-l {script}", **options) == sent


@pytest.mark.parametrize("options", [{"array": "1-9000:2"}, {"features": "a:ppn=99"}])
def test_what_torque_cannot_express_is_refused(options):
    with pytest.raises(Refused):
        resources_sent(Torque, **options)


def test_job_starts_in_its_directory_unless_the_script_names_one():
    command = answering(Torque).submit_command(submission())
    assert (str(command), command.directory) == ("qsub -d . -N Mullers_run ./job.sh", "/data/run")
    assert "-d" not in answering(Torque).submit_command(submission("-d /scratch")).argv


@pytest.mark.parametrize(
    ("directive", "job_id", "files"),
    [
        ("-q a", "4.head", ["/r[1]/Mullers_run.o4", "/r[1]/Mullers_run.e4"]),
        ("-j oe", "9[].head", ["/r[1]/Mullers_run.o9-3"]),
        ("-j eo -e head:/logs/", "4.head", ["/logs/Mullers_run.e4"]),
        ("-o logs -e /dev/null", "4.head", ["/r[1]/logs/Mullers_run.o4"]),
        ("-j oe -o out.$PBS_JOBID", "4.head", ["/r[1]/out.4.head"]),
        ("-j oe -o ${PBS_JOBID}.log", "9[].head", ["/r[1]/9[3].head.log-3"]),
        ("-k o", "4.head", ["/home/ada/Mullers_run.o4", "/r[1]/Mullers_run.e4"]),
    ],
)
def test_logs(directive, job_id, files):
    adapter = answering(Torque, b"ada:x:1:1:Ada:/home/ada:/bin/sh\n")
    found = adapter.log_patterns(submission(directive, directory="/r[1]"), job_id, "ada")
    assert found[0].stream == "output"
    assert all(fnmatchcase(name, each.pattern) for name, each in zip(files, found, strict=True))


def test_range_is_stopped_without_the_tasks_that_run():
    adapter = answering(Torque, b"", b"")
    stop(adapter, ["9[].head[1-5:2,7-900]", "4.head"])
    assert [" ".join(each.argv) for each in adapter.commands] == [
        "qdel 4.head",
        "qdel -t 1,3,5,7-900 9[].head",
    ]


def test_job_removed_for_its_dependency_on_an_array_has_failed_for_that_reason():
    (job,) = listed(Torque, recorded(Torque, "qstat_array_dependency_failed.xml")).values()
    assert (job.state, job.cause, job.started_at) == (State.FAILED, Cause.NOT_STARTED, None)
    assert Torque.obstacle(job) is Obstacle.DEPENDENCY_NEVER


def test_interactive_job_whose_shell_has_exited_has_not_failed():
    (job,) = listed(Torque, recorded(Torque, "qstat_interactive_done.xml")).values()
    assert (job.state, job.signal) == (State.COMPLETED, None)
    assert only_job(Torque, job_state="C", exit_status=265, exec_host="n1/0").signal == 9


def test_queue_that_needs_a_property_has_only_the_nodes_with_it():
    nodes = {"a": {"properties": "qdr,bigmem"}, "b": {"properties": "qdr"}}
    queues = b"Queue: any\nQueue: big\n    resources_default.neednodes = bigmem\n"
    found = answering(Torque, written(Torque, nodes, "nodes"), queues).require(Inventory)
    assert [node.queues for node in found.list_nodes()] == [("any", "big"), ("any",)]
