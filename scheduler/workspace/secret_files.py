"""Recognises files that hold passwords, keys or tokens, by their names and by their text."""

import os
import re
from collections.abc import Sequence

from scheduler.chunks import in_chunks
from scheduler.model.commands import Command, Run
from scheduler.model.errors import Refused

SMALL_FILE_BYTES = 64 * 1024

_NAMES = [
    ".env*",
    "*.env",
    ".netrc",
    "_netrc",
    ".pgpass",
    ".my.cnf",
    ".npmrc",
    ".pypirc",
    ".git-credentials",
    ".htpasswd",
    ".s3cfg",
    ".ssh",
    ".gnupg",
    ".aws",
    ".azure",
    ".kube",
    ".docker",
    "rclone.conf",
    "kaggle.json",
    "x509up_u*",
    "krb5cc_*",
    ".*_history",
    "id_rsa*",
    "id_dsa*",
    "id_ecdsa*",
    "id_ed25519*",
    "*.key",
    "*.p12",
    "*.pfx",
    "*.ppk",
    "*.jks",
    "*.keytab",
    "*.kdbx",
    "*.token",
]
# These words also name programs, such as token.py, so only settings and plain text count.
_SECRET_WORD = (
    r"(.*[._-])?(credentials?|secrets?|passwords?|token|api[_-]?keys?)"
    r"(\.(txt|json|ya?ml|toml|ini|cfg|conf|csv))?"
)
# This matches a whole name, in which case does not matter. Python 3.6 can read it too.
SECRET_NAME = "(?s)({})\\Z".format(
    "|".join([*(re.escape(name).replace(r"\*", ".*") for name in _NAMES), _SECRET_WORD])
)

# This is an extended regular expression for grep and Python, in which case does not matter.
SECRET_TEXT = "|".join(
    [
        "-----BEGIN [A-Z0-9 ]*PRIVATE KEY",
        "PuTTY-User-Key-File",
        # Tokens that their issuers mark: GitHub, GitLab, Hugging Face, Slack, Jobdeck and others.
        r"\b(gh[pousr]_|hf_)[a-z0-9]{30}",
        r"\b(github_pat_|glpat-|xox[abpr]-|sk-(proj|ant)-|pypi-AgE)[a-z0-9_-]{20}",
        r"\bjobdeck_[a-z0-9_-]{43}([^a-z0-9_-]|$)",
        r"\bsk-[a-z0-9]{32}",
        r"\bAKIA[a-z0-9]{16}\b",
        r"://[a-z0-9._-]+:[^/@ $%{<]{6,}@",
        r"""passw(or)?d["']? *[=:] *["'][^"' ${<]{6,}["']""",
        r"(^| )[a-z_]*passw(or)?d=[a-z0-9!@#%^*+_-]{6,}$",
        r"""(token|secret|api_?key|(access|secret)_key)["']? *[=:] *["']?[a-z0-9+_-]{0,40}"""
        r"[0-9][a-z0-9+/_-]{15}",
    ]
)
_NO_MATCH, _SOME_UNREADABLE = 1, 2


def has_secret_name(name: str) -> bool:
    return bool(re.match(SECRET_NAME, name, re.IGNORECASE))


def with_secret_text(run: Run, directory: str, names: Sequence[str]) -> set[str]:
    """Return those of the named files that hold a key or token. grep reads them in place."""
    found: set[str] = set()
    for some in in_chunks(names, 1000):
        grep = ("grep", "-lsIZiE", "--devices=skip", "-e", SECRET_TEXT)
        argv = (*grep, *(f"./{name}" for name in some))
        reply = run(Command(argv, env={"LC_ALL": "C"}, directory=directory))
        if reply.exit_code not in (0, _NO_MATCH, _SOME_UNREADABLE) or reply.stderr:
            raise Refused(f"The files could not be searched for secrets. {reply.complaint}")
        found.update(each[2:] for each in os.fsdecode(reply.stdout).split("\0") if each)
    return found
