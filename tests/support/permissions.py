"""Real ACLs, and what the kernel lets another user do."""

import os
import pwd
import stat
import subprocess

from tests.support.needs import need_program


def mode_of(path):
    return stat.S_IMODE(path.lstat().st_mode)


def setfacl(path, entries):
    subprocess.run([need_program("setfacl"), "-m", entries, "--", path], check=True)


def all_but_content(path):
    """The owner, group, mode, number of links and extended attributes, the ACL among them."""
    status = path.stat()
    attributes = {name: os.getxattr(path, name) for name in os.listxattr(path)}
    return status.st_uid, status.st_gid, status.st_mode, status.st_nlink, attributes


def rights(user, path):
    """Such as "rw", "r" or "": what `user` can do with `path`."""
    account = pwd.getpwnam(user)
    asked = subprocess.run(
        ["bash", "-c", "[[ -r $1 ]] && printf r; [[ -w $1 ]] && printf w", "bash", path],
        user=account.pw_uid,
        group=account.pw_gid,
        extra_groups=os.getgrouplist(user, account.pw_gid),
        cwd="/",
        capture_output=True,
        text=True,
    )
    return asked.stdout
