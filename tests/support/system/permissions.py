"""Real ACLs, and what the kernel lets another user do."""

import os
import pwd
import stat
import subprocess
from contextlib import contextmanager

from tests.support.session.requirements import need_program


def mode_of(path):
    return stat.S_IMODE(path.lstat().st_mode)


def setfacl(path, entries):
    subprocess.run([need_program("setfacl"), "-m", entries, "--", path], check=True)


def all_but_content(path):
    """The owner, group, mode, number of links and extended attributes, the ACL among them."""
    status = path.stat()
    attributes = {name: os.getxattr(path, name) for name in os.listxattr(path)}
    return status.st_uid, status.st_gid, status.st_mode, status.st_nlink, attributes


@contextmanager
def acting_as(user):
    """This process, which is root's, has only the user's rights meanwhile."""
    account, groups = pwd.getpwnam(user), os.getgroups()
    os.setgroups(os.getgrouplist(user, account.pw_gid))
    os.setresgid(account.pw_gid, account.pw_gid, 0)
    os.setresuid(account.pw_uid, account.pw_uid, 0)
    try:
        yield
    finally:
        os.setresuid(0, 0, 0)
        os.setresgid(0, 0, 0)
        os.setgroups(groups)


def rights(user, path):
    """Such as "rw", "r" or "": what `user` can do with `path`."""
    with acting_as(user):
        return "r" * os.access(path, os.R_OK) + "w" * os.access(path, os.W_OK)
