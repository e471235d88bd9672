"""Skips a test for what this machine lacks, or fails it where everything must be present."""

import importlib.util
import os
import pwd
import shutil
from pathlib import Path

import pytest

from tests.support.paths import REPOSITORY

# This is read once, because tests put stand-ins for real programs on their PATH.
SEARCH_PATH = os.pathsep.join([os.environ["PATH"], "/usr/sbin", "/sbin"])

AS_ROOT = "run the tests as root, on a machine kept for testing"
ADD_ACCOUNTS = "run .ci/test-accounts as root, on a machine kept for testing"
INSTALL_TOOLS = "run .ci/test-tools"

# The name of a piece of software, its Debian packages, and the programs that the tests look for.
SOFTWARE = [
    (
        "Slurm",
        "slurmctld slurmd slurmdbd slurm-client munge mariadb-server",
        "sbatch slurmctld slurmd slurmdbd munged mariadbd",
    ),
    (
        "Grid Engine",
        "gridengine-master gridengine-exec gridengine-client",
        "qconf sge_qmaster sge_execd",
    ),
    ("Chromium", "chromium-headless-shell", "chromium"),
    ("Firefox", "firefox-esr", "firefox-esr"),
    ("programs for a terminal", "tmux vim-tiny less htop", "tmux vi less htop"),
    ("sshd", "openssh-server libpam-pwdfile libpam-oath", "sshd"),
    ("OpenSSH's client", "openssh-client", "ssh ssh-agent ssh-keygen"),
    ("PostgreSQL", "postgresql", "initdb pg_dump"),
    ("Redis", "redis-server", "redis-server"),
    ("nginx", "nginx-light", "nginx"),
    ("Prometheus", "prometheus prometheus-node-exporter", "prometheus prometheus-node-exporter"),
    ("Node.js", "nodejs npm", "node"),
    ("tcsh, zsh and fish", "tcsh zsh fish", "csh tcsh zsh fish"),
    ("Kerberos", "krb5-kdc krb5-admin-server krb5-user", "krb5kdc kdb5_util kadmin.local kinit"),
    ("SoftHSM", "softhsm2", "softhsm2-util"),
    ("awk and BusyBox", "gawk mawk busybox", "gawk mawk busybox"),
    ("curl and jq", "curl jq", "curl jq"),
    ("setfacl", "acl", "setfacl"),
    ("fontconfig", "fontconfig", "fc-list"),
    ("util-linux", "util-linux mount", "mount prlimit umount unshare"),
]


def lacks(what, remedy):
    """End the test. `skip_summary` lists the skipped tests by `what`, each with its `remedy`."""
    if os.environ.get("JOBDECK_TEST_REQUIRE_ALL"):
        pytest.fail(f"needs {what}: {remedy}", pytrace=False)
    pytest.skip(f"needs {what}: {remedy}")


def need_program(name):
    """Return the program's full path."""
    if path := shutil.which(name, path=SEARCH_PATH):
        return path
    for title, packages, programs in SOFTWARE:
        if name in programs.split():
            lacks(title, f"apt install {packages}")
    return lacks(name, f"apt install {name}")


def need_root():
    """Require root, who may start services, mount file systems and act as other users."""
    if os.geteuid() != 0:
        lacks("root", AS_ROOT)


def need_package(module, distribution=None):
    """Require a development package, which an environment made by `make run` lacks."""
    if not importlib.util.find_spec(module):
        lacks(distribution or module, "run make test, which installs it")


def need_tool(path):
    """Return the full path of something that `.ci/test-tools` installs."""
    if not (REPOSITORY / ".tools" / path).exists():
        lacks(Path(path).name, INSTALL_TOOLS)
    return str(REPOSITORY / ".tools" / path)


def need_built_manual():
    """Require the manual that a portal started from this checkout serves."""
    if not (REPOSITORY / "manual/index.html").exists():
        lacks("the built manual", "run make docs")


def need_test_users():
    """Require root, and the Unix users ada, ben and cy to act as."""
    need_root()
    for name in ("ada", "ben", "cy"):
        try:
            pwd.getpwnam(name)
        except KeyError:
            lacks("the test users", ADD_ACCOUNTS)


def published(relative_path):
    """Return the path of a sample that others published, which is kept outside the repository."""
    folder = os.environ.get("JOBDECK_TEST_SAMPLES")
    if not folder:
        pytest.skip("needs published samples: set JOBDECK_TEST_SAMPLES to their folder")
    return Path(folder) / relative_path
