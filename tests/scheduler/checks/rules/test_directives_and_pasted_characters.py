"""Mistakes in how a script is written, and their fixes."""

import pytest

from scheduler.adapters import ADAPTERS
from scheduler.checks.analysis import shell_parser
from scheduler.checks.findings import apply_edits
from scheduler.checks.rules.directives import check_directives
from scheduler.checks.rules.pasted_characters import check_pasted_characters


def check(text, scheduler):
    adapter = ADAPTERS[scheduler]
    found = check_directives(text, adapter.read_script(text), adapter)
    return found + check_pasted_characters(shell_parser.parse(text), text.split("\n"))


@pytest.mark.parametrize(
    ("scheduler", "typed", "meant"),
    [
        ("slurm", "#SBACTH --time=5", "#SBATCH --time=5"),
        ("slurm", "#sbatch -N 2", "#SBATCH -N 2"),
        ("slurm", "# SBATCH -N 2", "#SBATCH -N 2"),
        ("slurm", "SBATCH -N 2\n#SBATCH -t 5", "#SBATCH -N 2\n#SBATCH -t 5"),
        ("slurm", "  #SBATCH -N 2", "#SBATCH -N 2"),
        ("slurm", "#SBATCH –mem–per–cpu=1G", "#SBATCH --mem-per-cpu=1G"),
        ("slurm", "#SBATCH –N\u00a02", "#SBATCH -N 2"),
        ("slurm", "#SBATCH -J “a b”", '#SBATCH -J "a b"'),
        ("slurm", "#SBATCH -N 2\n\nset -e\n#SBATCH -t 5", "#SBATCH -N 2\n#SBATCH -t 5\n\nset -e"),
        ("torque", "#PSB -q batch", "#PBS -q batch"),
        ("pbspro", "#PBS –q batch", "#PBS -q batch"),
        ("lsf", "#bsub -q normal", "#BSUB -q normal"),
        ("gridengine", "$ -cwd", "#$ -cwd"),
        ("gridengine", "#$ –pe smp 2", "#$ -pe smp 2"),
        ("loadleveler", "@ class = small\n# @ queue", "# @ class = small\n# @ queue"),
        ("slurm", "grep ‘a b’ “é” # “c”", "grep 'a b' \"é\" # “c”"),
        ("slurm", 'solve –n\u00a02 —input "x – y"', 'solve -n 2 --input "x – y"'),
        ("slurm", 'echo “half"', 'echo "half"'),
    ],
)
def test_certain_mistake_is_mended(scheduler, typed, meant):
    text = f"#!/bin/bash\n{typed}\ntrue\n"

    [finding] = check(text, scheduler)

    assert apply_edits(text.split("\n"), finding.fix.edits) == f"#!/bin/bash\n{meant}\ntrue\n"


@pytest.mark.parametrize(
    ("typed", "meant"),
    [("true", "#!/bin/bash\ntrue"), ("\n#!/bin/sh\ntrue", "#!/bin/sh\n\ntrue")],
)
def test_first_line_is_made_to_name_the_interpreter(typed, meant):
    [finding] = check(typed, "slurm")

    assert apply_edits(typed.split("\n"), finding.fix.edits) == meant


@pytest.mark.parametrize(
    "typed", ["mpirun –np 2 solve", "echo “open", "#SBATCH -t 5\ntrue\n#SBATCH -t 10"]
)
def test_uncertain_mistake_has_no_fix(typed):
    [finding] = check(f"#!/bin/bash\n{typed}\n", "slurm")

    assert finding.fix is None


@pytest.mark.parametrize(
    ("scheduler", "text"),
    [
        ("slurm", "#SBATCH -N 1\n##SBATCH -N 2\n# SBATCH -N 3\n#!SBATCH -N 4"),
        ("slurm", "#sbatch --hold job.sh\nsbatch --hold next.sh"),
        ("slurm", "cat >next.sh <<END\n#SBACTH -N 2\n“x” –y\nEND"),
        ("slurm", "echo It’s done – at last \"“quoted”\" '—x' # “fine”"),
        ("torque", "#ps -ef"),
        ("lsf", "#qsub -q long"),
    ],
)
def test_what_may_be_meant_raises_no_alarm(scheduler, text):
    assert check(f"#!/bin/bash\n{text}\n", scheduler) == []
