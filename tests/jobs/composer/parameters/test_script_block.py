"""The lines that give a script its values, run by real shells."""

import subprocess

import pytest

from jobs.composer.parameters import script_block
from scheduler.model.errors import Refused

HOSTILE = [
    "$(touch made)",
    "`touch made`",
    "'; touch made; '",
    '"; touch made; "',
    "a ;; *) touch made",
    "ends in \\",
    "#SBATCH --mem=1T",
    script_block.END,
    "%s {{ 7*7 }} <%= 1 %> * é 温度",
]
SCRIPT = '#!/bin/bash\n#SBATCH -t 1\n\n# What it does\nprintf "%s\\n" "$swept" "$fixed"\n'


@pytest.mark.parametrize("shell", ["bash", "dash"])
def test_values_reach_the_script_as_data(shell, tmp_path):
    for number, value in enumerate(HOSTILE, start=1):
        lines = script_block.build_block({"swept": HOSTILE, "fixed": [value]}, "$1")
        script = script_block.insert_block(SCRIPT, "job.sh", lines)

        argv = [shell, "-c", script, "job.sh", str(number)]
        said = subprocess.check_output(argv, cwd=tmp_path, text=True)

        assert said.splitlines() == [f"Task {number} of 9: swept={value}", value, value]
        assert [line for line in script.split("\n") if line.startswith("#S")] == ["#SBATCH -t 1"]
        assert script_block.tasks_in(script)[number] == {"swept": value}
        assert script_block.constants_in(script)["fixed"] == value
    assert not list(tmp_path.iterdir())


def test_values_go_below_the_directives_and_replace_earlier_ones():
    first = script_block.insert_block(
        SCRIPT, "job.sh", script_block.build_block({"a": ["1", "2"]}, "$1")
    )
    lines = script_block.build_block({"a": ["3"]}, "$1")

    assert first.startswith(f"#!/bin/bash\n#SBATCH -t 1\n\n{script_block.BEGIN}\n")
    assert script_block.insert_block(first, "job.sh", lines) == script_block.insert_block(
        SCRIPT, "job.sh", lines
    )


@pytest.mark.parametrize(
    ("script", "message"),
    [
        ("#!/usr/bin/env python3\n", "first line must be #!/bin/bash"),
        ("#!/bin/tcsh\n", "first line must be #!/bin/bash"),
        (f"#!/usr/bin/env bash\n{script_block.BEGIN}\nwork\n", "both of the lines"),
    ],
)
def test_script_that_cannot_take_values_is_refused(script, message):
    with pytest.raises(Refused, match=message):
        script_block.insert_block(script, "job.sh", script_block.build_block({"a": ["1"]}, "$1"))
