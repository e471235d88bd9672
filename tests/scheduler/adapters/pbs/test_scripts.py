"""Directives, and what a stand-in for qsub or ssh is really given."""

import os
import subprocess
from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from scheduler.adapters import ADAPTERS
from scheduler.adapters.base import Installation
from scheduler.adapters.capabilities import SpooledOutput
from scheduler.adapters.pbspro import PbsProAdapter
from scheduler.adapters.torque import TorqueAdapter
from scheduler.model.commands import Command, Reply
from scheduler.model.dependencies import After, Dependency
from scheduler.model.errors import Refused, Unreachable
from scheduler.model.records import JobRecord
from scheduler.model.requests import JobOptions, ScriptReading, Stream
from scheduler.model.states import State
from tests.scheduler.adapters.pbs.programs import KEEPS_WHAT_IT_GETS, install, really, send
from tests.scheduler.adapters.pbs.stand_ins import (
    GIB,
    answering,
    both,
    listed,
    reading,
    seeded,
    submission,
    written,
)
from tests.support.adapters.chosen_tasks import chosen


def test_what_both_understand_has_the_same_text_and_the_rest_is_a_warning():
    lines = ("-l nodes=2:qdr:ppn=8,walltime=90", "-Achem", "-t 1-3", "-d /x", "-J 1-3", "-P lab")
    torque, pro = (reading(pbs, *lines) for pbs in (TorqueAdapter, PbsProAdapter))
    in_torque, in_pro = ({each.text for each in one.directives} for one in (torque, pro))
    assert in_torque & in_pro == {"-l nodes=2", "ppn=8", "-l walltime=90", "-A chem"}
    assert in_torque - in_pro == {"qdr", "-t 1-3", "-d /x"}
    assert [each.line for each in torque.warnings] == [6, 7]
    assert [each.line for each in pro.warnings] == [2, 4, 5]


@both
def test_indented_and_continued_directives_count_and_late_ones_do_not(pbs):
    found = pbs.read_script("  #PBS -q a \\\n -A 'b c' # -p 5\n#PBS -q z\ntrue\n#PBS -p 1\n")
    assert found.asked == JobOptions(queue="z", account="b c")
    assert [each.line for each in found.warnings] == [5]


@both
@pytest.mark.parametrize(
    ("directive", "advice"),
    [
        ("–q batch", "long dash"),
        ("-N 'a", "quote"),
        ("-l mem=1.5gb", "not a size"),
        ("-l walltime=2h", "length of time"),
        ("-l mem=1gb, walltime=60", "no option"),
        ("-y", "no option -y"),
        ("-I", "terminal"),
    ],
)
def test_mistakes_are_pointed_out(pbs, directive, advice):
    (warning,) = reading(pbs, directive).warnings
    assert (warning.line, advice in warning.message) == (2, True)


@both
def test_other_dialects_are_comments(pbs):
    text = "#!/bin/bash\n#SBATCH -t 5\n#$ -cwd\n# PBS -q a\n#PBS script for runs\ntrue\n"
    assert pbs.read_script(text) == ScriptReading()


@both
@seeded
@given(
    st.lists(
        st.lists(
            st.sampled_from(
                [" -l ", " -t ", " -J ", "nodes=", "select=", "mem=", "ppn=", *"0:+,=\\'#-²", "2"]
            )
        ).map("".join),
        max_size=3,
    )
)
def test_any_script_is_read_and_can_be_sent(pbs, lines):
    assert all(1 < each.line <= len(lines) + 1 for each in reading(pbs, *lines).directives)
    assert "-N" in answering(pbs).submit_command(submission(*lines, cores=2)).argv


@both
def test_starter_for_several_nodes_is_read_back(pbs):
    options = JobOptions(nodes=2, cores=4, memory_bytes=GIB, gpus=1)
    assert pbs.read_script(pbs.starter("true", options).files["job.sh"]).asked == options


@both
@pytest.mark.parametrize("script", ["-rf.sh", "é $(x).sh"])
def test_any_script_reaches_qsub_with_the_options(pbs, tmp_path, script):
    job = submission("-q old", script=script, account="chem", queue="new", time_limit_seconds=90000)
    arguments, sent = send(pbs, tmp_path, job)
    assert "-A chem -q new -l walltime=25:00:00" in " ".join(arguments)
    assert arguments[arguments.index("-N") + 1] == "Mullers_run"
    assert sent.startswith("#!/bin/bash\n#PBS -q old\n")
    assert not any("$" in each for each in arguments)


@pytest.mark.parametrize(("pbs", "foreign"), [(TorqueAdapter, "-J"), (PbsProAdapter, "-t")])
def test_directive_that_qsub_would_refuse_is_left_out(pbs, foreign, tmp_path):
    arguments, sent = send(pbs, tmp_path, submission(f"-m abe {foreign} 1-3", "-j oe"))
    assert [line for line in sent.split("\n") if line.startswith("#PBS")] == ["#PBS -j oe"]
    assert (arguments[:2], foreign in arguments) == (["-m", "abe"], False)


def test_missing_script_is_not_sent_as_an_empty_job(tmp_path):
    install(tmp_path, "qsub", KEEPS_WHAT_IT_GETS)
    adapter = PbsProAdapter(really, Installation(str(tmp_path)))
    with pytest.raises(Refused, match=r"job\.sh"):
        adapter.read_submit_reply(really(adapter.submit_command(submission(directory=tmp_path))))
    assert not (tmp_path / "arguments").exists()


def test_shell_script_starts_in_its_directory_on_pbs_pro(tmp_path):
    job = replace(submission(), script_text='#!/bin/sh\n\n#PBS -q a\necho "$LINENO $PWD"\n')
    _, sent = send(PbsProAdapter, tmp_path, job)
    env = {"PBS_O_WORKDIR": str(tmp_path)}
    printed = subprocess.check_output(["/bin/bash", "-c", sent], cwd="/", env=env, text=True)
    assert printed == f"4 {tmp_path}\n"


@pytest.mark.parametrize("first_line", ["#!/usr/bin/env python3", "#PBS -S /usr/bin/python3"])
def test_python_script_is_sent_as_it_is_with_a_warning_on_pbs_pro(tmp_path, first_line):
    job = replace(submission(), script_text=f"{first_line}\nprint(1)\n")
    assert send(PbsProAdapter, tmp_path, job)[1] == job.script_text
    assert "home directory" in PbsProAdapter.read_script(job.script_text).warnings[0].message


@both
@pytest.mark.parametrize(
    "options",
    [
        {"arguments": ("-z",)},
        {"arguments": ("-W", "block=true")},
        {"arguments": ("other.sh",)},
        {"arguments": ("-m",)},
        {"account": "a; b"},
        {"array": "x"},
    ],
)
def test_options_that_cannot_work_are_refused(pbs, options):
    with pytest.raises(Refused):
        answering(pbs).submit_command(submission(**options))


@both
@pytest.mark.parametrize("stem", ["9[3].head", "9-3.head"])
def test_output_is_fetched_from_the_first_nodes_spool(pbs, tmp_path, stem):
    install(tmp_path, "ssh", 'echo "Welcome"; [ "${*: -2:1}" = n2 ] && exec sh -c "${!#}"')
    (tmp_path / "spool").mkdir()
    (tmp_path / f"spool/{stem}.OU").write_bytes(b"x" * 70_000 + b"end")
    (tmp_path / "spool/9[31].head.ER").write_bytes(b"another task")
    task = written(pbs, {"9[3].head": {"job_state": "R", "exec_host": "n2/0+n1/0"}})

    def run(command):
        if command.argv[0] == "qstat":
            return Reply(0, task)
        return really(command, PATH=f"{tmp_path}:{os.environ['PATH']}", HOME=str(tmp_path))

    adapter = pbs(run, Installation(env={"PBS_HOME": str(tmp_path)}))
    job = JobRecord(id="9[3].head", submission_id="9[].head", state=State.RUNNING)
    output = adapter.require(SpooledOutput).spooled_output(job, Stream.OUTPUT)
    assert (len(output), output[-4:]) == (65536, b"xend")
    assert adapter.require(SpooledOutput).spooled_output(job, Stream.ERRORS) == b""
    with pytest.raises(Unreachable, match=r"n2.*denied"):
        answering(pbs, task, Reply(255, b"", b"denied")).require(SpooledOutput).spooled_output(
            job, Stream.OUTPUT
        )


@both
def test_example_for_several_nodes_finds_pbsdsh_where_qsub_was(pbs, tmp_path):
    install(tmp_path, "pbsdsh", 'shift; "$@"')
    example = Command(("bash", "-c", pbs.dialect.parallel_example))
    reply = really(example, PBS_O_PATH=str(tmp_path), PBS_NODEFILE="/dev/null")
    assert (reply.exit_code, "A task runs on" in reply.text) == (0, True)


def test_pbs_pro_client_is_really_asked_one_by_one(tmp_path):
    for name in ("1.head", "3.head"):
        (tmp_path / name).write_bytes(written(PbsProAdapter, {name: {"job_state": "Q"}}))
    (tmp_path / "none").write_bytes(written(PbsProAdapter, {}))
    unknown = 'cat none; echo "qstat: Unknown Job Id $6" >&2; exit 153'
    install(tmp_path, "qstat", f'cd "${{0%/*}}"; cat "$6" 2>/dev/null || {{ {unknown}; }}')
    adapter = PbsProAdapter(really, Installation(str(tmp_path)))
    listing = adapter.look_up(["1.head", "2.head", "3.head"])
    assert ([job.id for job in listing.jobs], listing.unreadable) == (["1.head", "3.head"], ())


@pytest.mark.parametrize(
    ("installed", "detected"),
    [
        ("pbsnodes qchkpt qselect pbsdsh", {"torque"}),
        ("pbsnodes pbs_rstat qselect pbsdsh", {"pbspro"}),
        ("qconf qhost qacct qselect", set()),
        ("pbsnodes qalter qhold qrls sbatch squeue", set()),
    ],
)
def test_programs_tell_them_from_others_with_a_qsub(installed, detected):
    programs = {"qsub", "qstat", "qdel", *installed.split()}
    found = {
        name for name in ("torque", "pbspro") if programs >= set(ADAPTERS[name].detection.programs)
    }
    assert found == detected


@both
@pytest.mark.parametrize(
    ("directive", "meant", "mended"),
    [
        ("-l mem=1gb,waltime=60", "walltime", "-l mem=1gb,walltime=60"),
        ("-lWalltime=60", "walltime", "-lwalltime=60"),
        ("-W depends=afterok:1", "depend", "-W depend=afterok:1"),
        ("-l nodes=1:pnn=8", "ppn", None),
        ("-l ngpus2=1", "ngpus", None),
        ("walltime=60", "-l", "-l walltime=60"),
        ("--walltime=60", "-l", "-l walltime=60"),
        ("--acount=chem", "-A", None),
    ],
)
def test_misspelt_name_is_pointed_out(pbs, directive, meant, mended):
    (warning,) = reading(pbs, directive).warnings
    assert (warning.line, meant in warning.message) == (2, True)
    assert warning.mended == (mended and f"#PBS {mended}")


def test_sites_own_resource_is_no_misspelling():
    directives = ("-l select=1:ncpus=2:model=rom", "-l filesystems=home", "-l storage=scratch")
    assert reading(PbsProAdapter, *directives).warnings == ()


def last_value(pbs, job, flag):
    argv = answering(pbs).submit_command(job).argv
    return [word for at, word in enumerate(argv) if argv[at - 1] == flag][-1]


@both
def test_dependencies_join_those_of_the_script_and_the_arguments(pbs):
    job = submission(
        "-W depend=afterok:1.head,afterany:2.head,umask=022",
        arguments=("-W", "depend=afterok:3.head"),
    )
    added = (Dependency(After.SUCCESS, "1.head"), Dependency(After.FAILURE, "4.head"))
    merged = "depend=afterok:1.head:3.head,afterany:2.head,afternotok:4.head"
    assert last_value(pbs, replace(job, dependencies=added), "-W") == merged
    with pytest.raises(Refused):
        last_value(pbs, replace(job, dependencies=(Dependency(After.END, "1,block=true"),)), "-W")


@pytest.mark.parametrize(
    ("pbs", "after", "value"),
    [
        (TorqueAdapter, After.SUCCESS, "afterokarray:9[].head"),
        (TorqueAdapter, After.FAILURE, "afternotokarray:9[][1].head"),
        (PbsProAdapter, After.END, "afterany:9[].head"),
    ],
)
def test_dependency_on_an_array(pbs, after, value):
    job = replace(submission(), dependencies=(Dependency(after, "9[].head"),))
    assert last_value(pbs, job, "-W") == f"depend={value}"


def test_torque_waits_for_an_arrays_failure_only_by_itself():
    two = (Dependency(After.FAILURE, "9[].head"), Dependency(After.END, "4.head"))
    with pytest.raises(Refused, match="nothing else"):
        last_value(TorqueAdapter, replace(submission(), dependencies=two), "-W")


def test_torque_runs_any_number_of_scattered_tasks_again():
    odd = range(11, 6000, 2)
    job = submission("-t 1-6000%10")
    again = replace(job, only_tasks=chosen(2, 3, 4, *odd))
    assert last_value(TorqueAdapter, again, "-t") == f"2-4,{','.join(map(str, odd))}%10"


@both
def test_rerun_needs_an_array(pbs):
    with pytest.raises(Refused, match="again"):
        answering(pbs).submit_command(replace(submission(), only_tasks=chosen(1)))


def test_pbs_pro_runs_evenly_spaced_tasks_again_as_a_range():
    again = replace(submission("-J 1-9%2"), only_tasks=chosen(3, 8))
    assert last_value(PbsProAdapter, again, "-J") == "3-8:5%2"
    assert "-h" not in answering(PbsProAdapter).submit_command(again).argv


def rerun_on_pbs_pro(folder, *directives, failing="nothing"):
    """The reply, and what each program was given."""
    for name in ("qsub", "qdel", "qrls"):
        answer = "cat >/dev/null; echo '12[].head'" if name == "qsub" else ""
        fails = f"case '{name}' in {failing}) echo '{name}: No' >&2; exit 9; esac"
        install(folder, name, f'echo {name} "$@" >>calls\n{fails}\n{answer}')
    job = submission("-J 1-9%2", *directives, directory=str(folder))
    (folder / job.script).write_text(job.script_text)
    again = replace(job, only_tasks=chosen(2, 3, 7, 9))
    reply = really(PbsProAdapter(really, Installation(str(folder))).submit_command(again))
    return reply, (folder / "calls").read_text().splitlines()


def test_pbs_pro_thins_out_a_held_range_for_scattered_tasks(tmp_path):
    reply, (qsub, *others) = rerun_on_pbs_pro(tmp_path, "-v A=1")
    assert answering(PbsProAdapter).read_submit_reply(reply) == "12[].head"
    assert qsub.endswith("-J 2-9%2 -h -v A=1,JOBDECK_TASKS=2-3+7+9")
    assert others == [
        "qdel -Wsuppress_email=1 12[4].head 12[5-6].head",
        "qdel -Wsuppress_email=1 12[8].head",
        "qrls 12[].head",
    ]

    mark = {"Variable_List": {"JOBDECK_TASKS": "2-3+7+9"}, "array_indices_submitted": "2-9"}
    tasks = {
        f"12[{at}].head": {"job_state": "Q" if at in (2, 3, 7, 9) else "X"} for at in range(2, 10)
    }
    (job,) = listed(PbsProAdapter, written(PbsProAdapter, {"12[].head": mark} | tasks)).values()
    assert (job.id, job.task_count, job.batch_size) == ("12[].head[2-3,7,9]", 4, 4)


def test_pbs_pro_rerun_keeps_the_scripts_own_hold(tmp_path):
    _, calls = rerun_on_pbs_pro(tmp_path, "-h")
    assert [each[:4] for each in calls] == ["qsub", "qdel", "qdel"]


@pytest.mark.parametrize(
    ("failing", "error", "last"),
    [("qsub", Refused, "qsub"), ("qrls", Refused, "qdel 12[]"), ("qdel", Unreachable, "qdel 12[]")],
)
def test_pbs_pro_rerun_that_fails_halfway_is_withdrawn(tmp_path, failing, error, last):
    reply, calls = rerun_on_pbs_pro(tmp_path, failing=failing)
    assert calls[-1].startswith(last)
    with pytest.raises(error, match=f"{failing}: No"):
        answering(PbsProAdapter).read_submit_reply(reply)
