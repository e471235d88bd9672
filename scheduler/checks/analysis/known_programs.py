"""Says what common programs do with their arguments, for the analysis of required files."""

import posixpath
import re
from collections.abc import Sequence

# A word whose value is not known is None.
Words = Sequence[str | None]

# These programs make no files other than those that their arguments name.
MAKE_ONLY_NAMED_FILES = re.compile(
    r"echo|printf|date|hostname|pwd|env|printenv|sleep|true|false|:|set|shopt|ulimit|umask|wait|"
    r"trap|ls|cat|head|tail|wc|grep|cut|sort|tr|seq|expr|which|type|test|\[|whoami|id|uname|nproc|"
    r"free|df|lscpu|nvidia-smi|basename|dirname|realpath|readlink|mkdir|touch|rm|tee|chmod|exit"
)
# After one of these programs has run, any file or program may exist.
MAY_MAKE_ANY_FILE = re.compile(
    r"cp|mv|ln|rsync|scp|sbcast|tar|unzip|gunzip|gzip|bunzip2|unxz|xz|7z|git|svn|wget|curl|"
    r"g?make|cmake|ninja|install|pip[\d.]*|uv|cargo|npm"
)
# These change where programs are found. Most are functions that only a login shell has.
CHANGE_PATH = re.compile(r"module|ml|conda|mamba|micromamba|spack|workon|pyenv|use|soft|alias")
_INTERPRETERS = re.compile(r"python[\d.]*|pypy3?|Rscript|julia|perl|ruby|node|(?:ba|z|k|da|t?c)?sh")
_INTERPRETER_FLAGS = re.compile(r"-[uBOEIWwxlv]+|--vanilla|--no-save|--[\w-]+=.*")

_MPI = (
    r"-n|-np|--np|-N|-c|-ppn|-npernode|-x|-f|--?(?:host|machine)file|--?hosts?|--?(?:map-by|bind-to)",
    r"-v|-l|--?(?:oversubscribe|report-bindings|allow-run-as-root|use-hwthread-cpus)",
)
# For each launcher: its options that take the next word, and those that take none.
_LAUNCHERS = {
    "srun": (
        r"-[nNcGptAJoeCw]|--(?:ntasks|nodes|cpus-per-task|ntasks-per-node|mem|mpi|gres|gpus)",
        r"-[luvK]|--(?:exclusive|exact|overlap|label|unbuffered)",
    ),
    "mpirun": _MPI,
    "mpiexec": _MPI,
    "aprun": (r"-[nNdjS]", r"-[bq]"),
    "ibrun": (r"-n|-o|-np", r"-v"),
    "time": (r"-[fo]", r"-[pva]"),
    "env": (r"-u", r"(?!PATH=)\w+=.*"),
    "nice": (r"-n", r"-\d+"),
    "timeout": (r"-[sk]", r"[\d.]+[smhd]?"),
    "stdbuf": (r"-[ioe]", r"-[ioe]\w+"),
    "nohup": ("", ""),
    "exec": ("", ""),
}
_OPTION_WITH_VALUE = re.compile(r"-[A-Za-z]\d+|--[\w-]+=.*")
_CHANGES_LOCATION = re.compile(
    r"--(?:chdir|wdir|container|export|multi-prog|bcast|path|prefix)|PATH="
)


def is_launcher(program: str) -> bool:
    return posixpath.basename(program) in _LAUNCHERS


def launched_command(program: str, arguments: Words) -> Words:
    """Return the command that a launcher such as srun starts.

    The result is empty if there is no command, or if it is not certain where the command begins.
    """
    with_value, alone = _LAUNCHERS[posixpath.basename(program)]
    at = 0
    while at < len(arguments):
        word = arguments[at]
        if not word or _CHANGES_LOCATION.match(word):
            return ()
        if re.fullmatch(with_value, word):
            at += 2
        elif re.fullmatch(alone, word) or _OPTION_WITH_VALUE.fullmatch(word):
            at += 1
        else:
            return () if word.startswith("-") else arguments[at:]
    return ()


def script_of(program: str, arguments: Words) -> str | None:
    """Return the script that an interpreter is told to run, or None if none is known."""
    if _INTERPRETERS.fullmatch(posixpath.basename(program)):
        for word in arguments:
            if word is None or not _INTERPRETER_FLAGS.fullmatch(word):
                return None if word is None or word.startswith(("-", "+")) else word
    return None


def inputs_of(program: str, arguments: Words) -> list[str]:
    """Return the files that cat or cp reads, if it is called without options."""
    if program not in ("cat", "cp") or any(each and each.startswith("-") for each in arguments):
        return []
    return [each for each in (arguments if program == "cat" else arguments[:-1]) if each]
