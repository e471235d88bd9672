import re

import pytest

from jobs.pages.highlighting import MAX_HIGHLIGHTED_CHARACTERS
from jobs.pages.template_tags import code_block


def test_directives_of_every_scheduler_differ_from_comments():
    directives = ["#SBATCH -N 2", "#PBS -q a", "#BSUB -n 4", "#$ -cwd", "# @ queue", "#@queue"]
    others = ["# A comment", "##SBATCH -N 9", "# SBATCH -N 9", "true #SBATCH -N 9"]
    block = code_block("\n".join(["#!/bin/bash", *directives, *others]))
    assert re.findall(r'<span class="cp">(.*?)</span>', block) == directives


@pytest.mark.parametrize("padding", [0, MAX_HIGHLIGHTED_CHARACTERS])
def test_script_stays_text(padding):
    assert "&lt;b&gt;" in code_block("#SBATCH -J <b>\n" + " " * padding)
