import pytest

from scheduler.model.requests import JobOptions
from scheduler.sbatch.command_line import read_command_line


@pytest.mark.parametrize(
    ("typed", "script", "options"),
    [
        ("/bin/sbatch -p gpu -d afterok:1 run -N 4", "run", JobOptions(queue="gpu")),
        ("sbatch -J my run 2 ./a --mem=1G", "./a", JobOptions()),
        ("sbatch -N2 --wrap sleep -t 5", "", JobOptions(nodes=2)),
        ("sbatch --gres=gpu:2 a.sh", "a.sh", JobOptions(gpus=2)),
        ("sbatch --gres=gpu:a100:2 a.sh", "a.sh", JobOptions(arguments=("--gres=gpu:a100:2",))),
    ],
)
def test_script_and_options(typed, script, options):
    line = read_command_line(typed)
    assert (line.script, line.options) == (script, options)


@pytest.mark.parametrize("typed", ["", "srun --pty bash"])
def test_other_commands(typed):
    assert read_command_line(typed) is None
