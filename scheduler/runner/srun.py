"""Stands in for `srun` inside a job, and runs one copy of a program for each task."""

import os
import signal
import subprocess
import sys
import threading
from contextlib import ExitStack
from typing import IO

from scheduler.model.errors import Refused
from scheduler.runner.execution import environment
from scheduler.sbatch.placeholders import expand

SHORT_NAMES = {
    "c": "cpus-per-task",
    "D": "chdir",
    "e": "error",
    "l": "label",
    "N": "nodes",
    "n": "ntasks",
    "O": "overcommit",
    "o": "output",
}
# Every other option is followed by a value, which must not be taken for the program.
SHORT_SWITCHES = frozenset("EHlOQsuvXZ")
SHORT_WITH_OPTIONAL_VALUE = frozenset("IKk")
LONG_SWITCHES = frozenset(
    """
    contiguous disable-status exact exclusive hold immediate kill-on-bad-exit label nice
    no-allocate no-kill overcommit overlap oversubscribe preserve-env propagate pty quiet
    quit-on-interrupt spread-job unbuffered use-min-nodes verbose whole x11
    """.split()  # noqa: SIM905
)

Options = dict[str, str]


def main(argv: list[str]) -> int:
    try:
        options, command = _parse(argv)
        with ExitStack() as files:
            codes = _run_tasks(command, options, _task_variables(options), files)
    except Refused as error:
        print(f"srun: error: {error}", file=sys.stderr)
        return 1
    except OSError as error:
        print(f"srun: error: {error.filename}: {error.strerror}", file=sys.stderr)
        return 2
    return max(code if code >= 0 else 128 - code for code in codes)


def _parse(argv: list[str]) -> tuple[Options, list[str]]:
    """Split srun's arguments into its options, by their long names, and the command."""
    options = {}
    words = list(argv)
    while words and words[0].startswith("-") and (word := words.pop(0)) not in ("-", "--"):
        if word.startswith("--"):
            name, has_value, value = word[2:].partition("=")
            needs_value = not has_value and name not in LONG_SWITCHES
        else:
            letter, value = word[1], word[2:]
            name = SHORT_NAMES.get(letter, letter)
            if letter in SHORT_SWITCHES and value:
                words.insert(0, f"-{value}")
            needs_value = not value and letter not in SHORT_SWITCHES | SHORT_WITH_OPTIONAL_VALUE
        options[name] = words.pop(0) if needs_value and words else value
    if "multi-prog" in options:
        raise Refused("--multi-prog is not available here. Call srun once for each program.")
    if not words:
        raise Refused("No program was given to run.")
    return options, words


def _task_variables(options: Options) -> list[dict[str, str]]:
    """Return the variables of each task. Raises `Refused` if the job has too few cores."""
    variables = environment.original_variables()
    if options.get("nodes", "1").partition("-")[0] != "1":
        raise Refused("This job has one node. Use --nodes=1.")
    tasks = options.get("ntasks") or options.get("ntasks-per-node")
    task_count = _count(tasks or variables.get("SLURM_NTASKS", "1"))
    needed = task_count * _count(options.get("cpus-per-task", "1"))
    available = _count(variables.get("SLURM_CPUS_ON_NODE", "1"))
    if needed > available and "overcommit" not in options:
        raise Refused(f"This step needs {needed} cores, but the job asked for {available}.")

    for name in ("NTASKS", "NPROCS", "STEP_NUM_TASKS"):
        variables[f"SLURM_{name}"] = str(task_count)
    if "cpus-per-task" in options:
        variables["SLURM_CPUS_PER_TASK"] = options["cpus-per-task"]
    return [
        variables | {"SLURM_PROCID": str(rank), "SLURM_LOCALID": str(rank)}
        for rank in range(task_count)
    ]


def _count(text: str) -> int:
    if not text.isdecimal() or int(text) < 1:
        raise Refused(f"A count of tasks or cores is a whole number from 1 up, not {text!r}.")
    return int(text)


def _run_tasks(
    command: list[str], options: Options, all_variables: list[dict[str, str]], files: ExitStack
) -> list[int]:
    destinations = [_output_files(options, variables, files) for variables in all_variables]
    labelled = "label" in options
    tasks: list[subprocess.Popen[bytes]] = []

    def pass_on(number: int, _frame: object) -> None:
        for task in tasks:
            task.send_signal(number)

    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGUSR1, signal.SIGUSR2):
        signal.signal(number, pass_on)

    copiers = []
    for rank, (output, errors) in enumerate(destinations):
        task = subprocess.Popen(
            command,
            stdin=None if rank == 0 else subprocess.DEVNULL,
            stdout=subprocess.PIPE if labelled else output,
            stderr=subprocess.PIPE if labelled else errors,
            cwd=options.get("chdir"),
            env=all_variables[rank],
        )
        tasks.append(task)
        if labelled:
            for source, target in ((task.stdout, output), (task.stderr, errors)):
                copiers.append(
                    threading.Thread(target=_copy_with_label, args=(rank, source, target))
                )
                copiers[-1].start()
    for copier in copiers:
        copier.join()
    return [task.wait() for task in tasks]


def _output_files(
    options: Options, variables: dict[str, str], files: ExitStack
) -> tuple[IO[bytes], IO[bytes]]:
    """Return the files to which one task's output and errors go."""
    values = environment.file_name_values(variables) | {"s": "0"}

    def open_file(pattern: str) -> IO[bytes]:
        name = os.devnull if pattern == "none" else expand(pattern, values)
        path = os.path.join(options.get("chdir", ""), name)
        if options.get("open-mode") != "append":
            open(path, "wb").close()
        return files.enter_context(open(path, "ab"))

    output = open_file(options["output"]) if "output" in options else sys.stdout.buffer
    if "error" in options:
        return output, open_file(options["error"])
    return output, output if "output" in options else sys.stderr.buffer


def _copy_with_label(rank: int, source: IO[bytes], target: IO[bytes]) -> None:
    """Copy a task's output with its rank before each line, as --label asks."""
    with source:
        for line in source:
            target.write(b"%d: %s" % (rank, line))
            target.flush()


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
