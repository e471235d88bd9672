"""Skip a test for what this machine lacks, or fail it where everything must be present."""

import importlib.util
import os
import pwd
import shutil
from pathlib import Path

import pytest


def lacks(what):
    if os.environ.get("JOBDECK_TEST_REQUIRE_ALL"):
        pytest.fail(f"needs {what}", pytrace=False)
    pytest.skip(f"needs {what}")


def need_program(name):
    """The program's full path."""
    search = os.pathsep.join([os.environ["PATH"], "/usr/sbin", "/sbin"])
    return shutil.which(name, path=search) or lacks(f"the program {name}")


def need_package(module, distribution=None):
    """Require a development package, which an environment made by `make run` lacks."""
    if not importlib.util.find_spec(module):
        lacks(f"the package {distribution or module}, which `make test` installs")


def need_built_manual():
    """Require the manual that a portal started from this checkout serves."""
    if not (Path(__file__).parents[2] / "manual/index.html").exists():
        lacks("the built manual, which `make docs` builds")


def need_test_users():
    """Root, and leave to act as ada, ben and cy, whom `.ci/run` adds."""
    if os.geteuid() != 0:
        lacks("root, to start services and act as several users")
    for name in ("ada", "ben", "cy"):
        try:
            pwd.getpwnam(name)
        except KeyError:
            lacks(f"the Unix user {name}, whom .ci/run adds")


def published(relative_path):
    """A sample that others published, which is kept outside the repository."""
    folder = os.environ.get("JOBDECK_TEST_SAMPLES")
    if not folder:
        pytest.skip("needs published samples: set JOBDECK_TEST_SAMPLES")
    return Path(folder) / relative_path
