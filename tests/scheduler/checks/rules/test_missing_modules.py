"""The check of modules, whose verdicts are compared with the real programs'."""

import os
import subprocess
from functools import partial

import pytest

from scheduler.checks.analysis import shell_parser
from scheduler.checks.analysis.module_commands import find_module_commands
from scheduler.checks.findings import apply_edits
from scheduler.checks.rules.missing_modules import check_modules
from scheduler.software.module_trial import find_missing
from scheduler.software.modules import Module, list_modules
from scheduler.transports.local import LocalTransport
from tests.support.modules import SYSTEMS, usual_tree

MODULES = [
    Module("gcc/12.2"),
    Module("gcc/9.5"),
    Module("hdf5/1.14", requires=("gcc/12.2", "openmpi/4.1")),
    Module("openmpi/4.1", requires=("gcc/12.2",)),
    Module("openmpi/4.1", requires=("gcc/9.5",)),
    Module("python/3.11.4"),
    Module("python/3.9.1"),
    Module("R/4.4"),
    Module("Z/1"),
]


def all_in_doubt(steps):
    return [index for index, step in enumerate(steps) if step.is_in_doubt]


def check(script, modules=MODULES, find=all_in_doubt):
    commands = find_module_commands(shell_parser.parse(script))
    return check_modules(commands, script.split("\n"), modules, find)


@pytest.fixture(scope="module", params=SYSTEMS)
def cluster(request, tmp_path_factory):
    home = tmp_path_factory.mktemp("home")
    tree = usual_tree(home / "modules", request.param)
    (home / ".bash_profile").write_text(tree.profile())
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("HOME", str(home))
        patch.setenv("SHELL", "/bin/bash")
        run = LocalTransport().run
        modules = list_modules(run).modules
        tree.add("installed-since/1")
        yield tree, modules, partial(find_missing, run)


@pytest.mark.parametrize(
    "script",
    [
        "module load pyhton/3.11.4",
        "ml Python",
        "module load python/3.8",
        "module load python/3.11",
        "module load py installed-since python/.3.13",
        "module load openmpi",
        "module load toolchain openmpi/4.1",
        "module add gcc/9.5 openmpi\nmodule load hdf5",
        "module load gcc/12.2\nmodule purge\nmodule load openmpi/4.1",
    ],
)
def test_verdict_is_that_of_the_real_program(cluster, script):
    tree, modules, find = cluster
    environment = {name: os.environ[name] for name in ("HOME", "PATH")}
    command = ["bash", "-c", tree.profile() + script]
    has_failed = subprocess.run(command, env=environment, capture_output=True).returncode != 0

    lines = [each.line for each in check(script, modules, find)]

    assert lines == ([script.count("\n") + 1] if has_failed else [])


@pytest.mark.parametrize(
    ("script", "message", "fixed"),
    [
        ("ml gcc pyhton/3.9.1", "Did you mean python/3.9.1?", "ml gcc python/3.9.1"),
        ("module load r; ls", "Did you mean R?", "module load R; ls"),
        ("module load python/3.9.2", "The cluster has python/3.9.1, python/3.11.4.", None),
        ("module load 'matlab'", "There is no module “matlab” on the login node.", None),
        ("module load openmpi/4", "only after gcc/12.2, or gcc/9.5.", None),
        ("ml gcc/12.2 hdf5", "only after openmpi/4.1.", "ml gcc/12.2 openmpi/4.1 hdf5"),
        ("ml gcc/9.5 hdf5", "only after gcc/12.2 and openmpi/4.1.", None),
        ("ml gc/12.2 openmpi/4.1 unknown", "mean gcc/12.2?", "ml gcc/12.2 openmpi/4.1 unknown"),
    ],
)
def test_finding_says_what_to_load(script, message, fixed):
    [finding] = check(script)

    assert finding.message.endswith(message)
    assert (finding.fix and apply_edits([script], finding.fix.edits)) == fixed


@pytest.mark.parametrize(
    "script",
    [
        "set -e\necho $(date)\ncd $SLURM_SUBMIT_DIR\n./prepare\nmodule load nope",
        "module --force purge && module load nope",
        "module list 2>&1 | grep gcc\nmodule load gcc \\\n  nope",
        "module load nope >/dev/null || exit 1",
        "if [ -d x ]; then echo yes; fi\nml nope",
        "export OMP_NUM_THREADS=4\nmodule load gcc\nmodule load nope",
        "export DATA=/data\nmodule load nope",
        "export DATA=/data\nmodule load gcc\nmodule load pyhton",
    ],
)
def test_missing_module_is_found_on_its_line(script):
    assert [each.line for each in check(script)] == [script.count("\n") + 1]


@pytest.mark.parametrize(
    "script",
    [
        "module load gcc/12.2 openmpi/4.1 hdf5 python",
        "module use ~/modules\nmodule load nope",
        "ml use /opt\nml nope",
        "module restore mine\nmodule load nope",
        "export MODULEPATH=/opt:$MODULEPATH\nmodule load nope",
        "MODULEPATH=/opt module load nope",
        "source env.sh\nmodule load nope",
        "[ -f env.sh ] && . env.sh\nmodule load nope",
        'eval "$(setup)"\nmodule load nope',
        "switch_to_new_stack\nmodule load nope",
        "export STACK=/project\nmodule load gcc\nmodule load nope",
        "module load python/$VERSION",
        'module load "$COMPILER" openmpi',
        "module load python/3.{9,11} nope",
        "module load /opt/modules/nope",
        "module load python@3.9 nope",
        "module load --try nope",
        "module try-load nope",
        "module load nope || module load python",
        "module is-avail nope && module load nope",
        "[[ $HOST == gpu* ]] && module load nope",
        "if true; then module load nope; fi",
        "if true; then module load gcc; fi\nmodule load openmpi",
        "case $1 in a) module load nope;; esac",
        "setup() { module load nope; }",
        "module() { :; }\nmodule load nope",
        "cat <<END\nmodule load nope\nEND",
        "echo module load nope # module load nope",
        "exit\nmodule load nope",
        "ml spider nope\nml\nml nope av",
        "if then (\nmodule load nope",
    ],
)
def test_module_system_is_not_even_asked(script):
    assert check(script, find=lambda steps: pytest.fail(f"It was asked about {steps}.")) == []
