"""Modules are listed by the real Lmod and Environment Modules."""

import subprocess

import pytest

from scheduler.model.commands import Reply
from scheduler.model.errors import Refused
from scheduler.software.modules import Module, ModuleList, ModuleSystem, list_modules
from tests.support.modules import ENVIRONMENT_MODULES, LMOD, SYSTEMS, ModuleTree, usual_tree
from tests.support.session.requirements import need_program

PROFILES = {
    "bash": ".bash_profile",
    "zsh": ".zprofile",
    "tcsh": ".login",
    "fish": ".config/fish/config.fish",
}
CORE = [
    Module("gcc/12.2", "The GNU compilers", is_default=True),
    Module("gcc/9.5", "The GNU compilers"),
    Module("python/3.12.0", "A language"),
    Module("python/3.11.4", "A language", is_default=True),
    Module("python/3.9.1", "A language"),
    Module("toolchain/2024", is_default=True),
]
BRANCHES = [
    Module("hdf5/1.14", "A format for large data", ("gcc/12.2", "openmpi/4.1"), is_default=True),
    Module("openmpi/4.1", "A library for MPI", ("gcc/12.2",), is_default=True),
    Module("openmpi/4.1", "A library for MPI", ("gcc/9.5",), is_default=True),
]
EXPECTED = {
    LMOD: ModuleList(ModuleSystem.LMOD, (*CORE[:2], *BRANCHES, *CORE[2:])),
    ENVIRONMENT_MODULES: ModuleList(ModuleSystem.ENVIRONMENT_MODULES, tuple(CORE)),
}


@pytest.mark.parametrize("shell", PROFILES)
@pytest.mark.parametrize("system", SYSTEMS)
def test_modules_are_listed_whatever_the_login_shell(system, shell, run, home, monkeypatch):
    monkeypatch.setenv("SHELL", need_program(shell))
    profile = usual_tree(home / "modules", system).profile(shell)
    (home / PROFILES[shell]).parent.mkdir(parents=True, exist_ok=True)
    (home / PROFILES[shell]).write_text(f"echo Welcome\n{profile}module load python\n")

    assert list_modules(run) == EXPECTED[system]


@pytest.mark.parametrize("system", SYSTEMS)
def test_odd_modulefiles_hide_no_others(system, run, home):
    tree = ModuleTree(home / "modules", system)
    tree.add("broken/1", lines=["this is not Tcl {"])
    tree.add("noisy/1", lines=['puts stdout "echo hello;"', 'puts stderr "Deprecated"'])
    tree.add("bio/blast/2.1", 'Says "a\\b"')
    tree.add("plain")
    (tree.root / "core/latin").write_bytes(b"#%Module\nmodule-whatis {caf\xe9}\n")
    (home / ".bash_profile").write_text(tree.profile() + "MODULEPATH+=:relative:/nowhere")

    found = {each.name: each.description for each in list_modules(run).modules}

    assert list(found) == ["bio/blast/2.1", "broken/1", "latin", "noisy/1", "plain"]
    assert found["latin"].startswith("caf")


def test_lmod_follows_the_sites_defaults_and_hidden_versions(run, home):
    tree = usual_tree(home / "modules")
    tree.add("../rc", lines=["module-version gcc/9.5 default", "hide-version python/3.9.1"])
    profile = f"{tree.profile()}export LMOD_MODULERCFILE={tree.root}/rc"
    (home / ".bash_profile").write_text(profile)

    found = {each.name: each.is_default for each in list_modules(run).modules}

    assert (found["gcc/9.5"], found["gcc/12.2"]) == (True, False)
    assert "python/3.9.1" not in found


def test_lmod_answers_from_the_sites_cache(run, home):
    tree = usual_tree(home / "modules")
    cache = home / "cache"
    cache.mkdir()
    (home / "rc.lua").write_text(f'scDescriptT = {{{{dir="{cache}", timestamp="{cache}/at"}}}}')
    (cache / "at").touch()
    profile = f"{tree.profile()}export LMOD_RC={home}/rc.lua\n"
    (home / ".bash_profile").write_text(profile)
    build = f'{profile}$LMOD_DIR/spider -o spiderT "$MODULEPATH" >{cache}/spiderT.lua'
    subprocess.run(["bash", "-c", build], check=True)
    tree.add("hdf5/1.14", "Only one who reads this file knows of it", under="openmpi")

    assert list_modules(run) == EXPECTED[LMOD]


def test_no_module_system(run):
    assert list_modules(run) == ModuleList(None)


@pytest.mark.parametrize("system", SYSTEMS)
@pytest.mark.parametrize("then", ["", "unset MODULEPATH"])
def test_module_system_without_modules(system, then, run, home):
    (home / ".bash_profile").write_text(ModuleTree(home / "modules", system).profile() + then)

    assert list_modules(run) == ModuleList(EXPECTED[system].system)


def test_broken_module_system_is_a_failure(run, home):
    program = home / "modulecmd"
    program.write_text("#!/bin/sh\necho cannot find init.tcl >&2; exit 1")
    program.chmod(0o755)
    (home / ".bash_profile").write_text(f"export MODULEPATH=/modules MODULES_CMD={program}")

    with pytest.raises(Refused, match="cannot find init"):
        list_modules(run)


def test_list_of_an_old_lmod_is_a_failure():
    sections = {"system": "Lmod", "defaults": "", "spider": '{"gcc": {"/a": {"full": "gcc/4"}}}'}
    text = "".join(f"\njobdeck-modules:{name}\n{text}" for name, text in sections.items())

    with pytest.raises(Refused, match="Lmod 7 or later"):
        list_modules(lambda command: Reply(0, text.encode()))
