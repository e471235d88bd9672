"""Trees of modulefiles, and the lines by which a login profile sets up a real module system.

Neither program is installed for the whole machine, because that would slow every login shell.
"""

from dataclasses import dataclass
from pathlib import Path

from tests.support.session.requirements import need_tool

LMOD, ENVIRONMENT_MODULES = "lmod", "environment-modules"
SYSTEMS = (LMOD, ENVIRONMENT_MODULES)
_INIT_FOLDERS = {LMOD: "lmod/lmod/init", ENVIRONMENT_MODULES: "init"}


@dataclass(frozen=True)
class ModuleTree:
    """Modulefiles in Tcl, which both systems read.

    tree = ModuleTree(tmp_path / "modules")
    tree.add("jupyter/4.7", path="/opt/jupyter/bin")
    (home / ".bash_profile").write_text(tree.profile())
    """

    root: Path
    system: str = LMOD

    def __post_init__(self):
        need_tool(self.system)
        (self.root / "core").mkdir(parents=True, exist_ok=True)

    def add(self, name, description="", *, path=None, under="core", opens=None, lines=()):
        """Add a module that puts `path` on PATH. Loading it reveals the branch that it `opens`."""
        text = ["#%Module", *lines]
        if description:
            text.append(f"module-whatis {{{description}}}")
        if path:
            text.append(f"prepend-path PATH {{{path}}}")
        if opens:
            text.append(f"prepend-path MODULEPATH {{{self.root / opens}}}")
        file = self.root / under / name
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text("\n".join(text) + "\n")

    def profile(self, shell="bash"):
        """Return the lines for the profile of bash, zsh, tcsh or fish."""
        init = f"{need_tool(self.system)}/{_INIT_FOLDERS[self.system]}/{shell}"
        assignment = "setenv MODULEPATH " if shell == "tcsh" else "export MODULEPATH="
        return f"source '{init}'\n{assignment}'{self.root}/core'\n"


def usual_tree(root, system=LMOD):
    """Return a tree with a hierarchy, a marked default, a hidden module and an alias."""
    tree = ModuleTree(root, system)
    tree.add("gcc/9.5", "The GNU compilers", opens="gcc9")
    tree.add("gcc/12.2", "Description: The GNU compilers", opens="gcc12")
    tree.add("openmpi/4.1", "A library for MPI", under="gcc9")
    tree.add("openmpi/4.1", "A library for MPI", under="gcc12", opens="openmpi")
    tree.add("hdf5/1.14", "A format for large data", under="openmpi")
    tree.add("toolchain/2024", lines=["module load gcc/12.2"])
    for version in ("3.9.1", "3.11.4", "3.12.0", ".3.13"):
        tree.add(f"python/{version}", "A language", lines=["module-whatis {Name: python}"])
    tree.add("python/.modulerc", lines=["module-version python/3.11.4 default stable"])
    tree.add(".modulerc", lines=["module-alias py python/3.9.1"])
    return tree
