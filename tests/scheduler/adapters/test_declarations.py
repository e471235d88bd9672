"""The shape of every adapter, and what follows from it: the manual's table, and detection."""

from dataclasses import fields
from pathlib import Path

import pytest

from scheduler.adapters import ADAPTERS, feature_table
from scheduler.adapters.base import Capability, Installation
from scheduler.adapters.capabilities import History
from scheduler.adapters.detection import detect
from scheduler.model.errors import Unsupported
from scheduler.model.requests import JobOptions

PACKAGE = Path(feature_table.__file__).parent
GUIDE = Path(__file__).parents[3] / "docs/contributors/adding-a-scheduler.md"
MANUAL = Path(__file__).parents[3] / "docs/admins/schedulers/index.md"
# What each one's client package installs.
SLURM = "sbatch squeue scancel sinfo scontrol sacct srun"
SLURMS_WRAPPERS = "qsub qstat qdel qhold qrls qalter qrerun pbsnodes mpiexec"
GRID_ENGINE = "qsub qstat qdel qhold qrls qalter qconf qhost qacct qmod qrsh qselect"
PBS = "qsub qstat qdel qhold qrls qalter qrerun qmgr qsig qselect pbsnodes pbsdsh tracejob"
TORQUE = f"{PBS} qchkpt pbs_track momctl"
PBS_PRO = f"{PBS} pbs_rstat pbs_rsub pbs_rdel pbs_tmrsh"
MOAB = "showq checkjob showstart showbf showres showstats mdiag mjobctl msub canceljob"
HTCONDOR = "condor_submit condor_q condor_rm condor_status condor_history"
LSF = "bsub bjobs bkill bhosts bqueues bhist bpeek lsload lshosts lsid"
LOADLEVELER = "llsubmit llq llcancel llstatus llclass llhold"


def test_manual_has_the_table_that_the_declarations_give():
    page = MANUAL.read_text()
    assert "| Tested | Live | Live | Live | Live | Recordings | Published samples only |" in page
    assert feature_table.with_table(page) == page, "run make docs"
    assert {*feature_table.OPTIONS, "array"} == {each.name for each in fields(JobOptions)}


@pytest.mark.parametrize("adapter", ADAPTERS.values(), ids=ADAPTERS)
def test_each_capability_is_complete_and_is_listed_once(adapter):
    kinds = [
        kind
        for each in adapter.capabilities
        for kind in each.__mro__
        if Capability in kind.__bases__
    ]
    assert len(set(kinds)) == len(kinds) == len(adapter.capabilities)
    for kind in kinds:
        assert isinstance(adapter(None, Installation()).require(kind), kind)


def test_capability_that_a_scheduler_lacks_is_refused_in_words():
    adapter = ADAPTERS["torque"](None, Installation())
    assert (adapter.has(History), adapter.get(History)) == (False, None)
    with pytest.raises(Unsupported, match=r"^Torque keeps no accounts of earlier jobs\.$"):
        adapter.require(History)


@pytest.mark.parametrize("core", sorted(PACKAGE.glob("*/adapter.py")), ids=lambda f: f.parent.name)
def test_core_is_one_short_file(core):
    assert len(core.read_text().splitlines()) < 400


@pytest.mark.parametrize("adapter", ADAPTERS.values(), ids=ADAPTERS)
def test_core_and_capabilities_are_where_a_stranger_looks(adapter):
    assert adapter.__module__.endswith(".adapter")
    assert all("capabilities" in each.__module__.split(".") for each in adapter.capabilities)


def test_guide_includes_the_examples_and_names_every_capability():
    guide = GUIDE.read_text()
    assert guide.count('\n--8<-- "contributors/examples/miniq_') == 3
    for kind in Capability.__subclasses__():
        assert f"\n| `{kind.__name__}` |" in guide


@pytest.mark.parametrize(
    ("programs", "found"),
    [
        ("", []),
        (SLURM, ["slurm"]),
        (f"{SLURM} {SLURMS_WRAPPERS}", ["slurm"]),
        (GRID_ENGINE, ["gridengine"]),
        (TORQUE, ["torque"]),
        (f"{TORQUE} {MOAB}", ["moab"]),
        (PBS_PRO, ["pbspro"]),
        (HTCONDOR, ["htcondor"]),
        (LSF, ["lsf"]),
        (LOADLEVELER, ["loadleveler"]),
        (f"{SLURM} {GRID_ENGINE} {HTCONDOR}", ["slurm", "gridengine", "htcondor"]),
    ],
)
def test_schedulers_are_told_apart_by_their_programs(programs, found):
    assert detect(set(programs.split())) == found
