"""Lists the modules, environments and container images that a shell script names.

Unlike `module_commands`, it also lists those that the script may or may not come to.
"""

import posixpath
import re
import shlex
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from enum import StrEnum
from itertools import pairwise

from scheduler.checks.analysis import module_commands, shell_parser

MAX_NAMES = 100
MAX_NAME_LENGTH = 500

_MAY_NAME_SOFTWARE = re.compile(
    r"module|ml\s|activate|conda|mamba|spack|apptainer|singularity|/bin/python|--container"
)
_VARIABLE = re.compile(r"\$(?:(\w+)|\{(\w+)\})")
_CONDA = ("conda", "mamba", "micromamba")
_IMAGE = re.compile(r"[^:]*\.(sif|simg|img|sqsh)|(docker|library|oras|shub)://.*")
_INTERPRETER = re.compile(r"(?!/usr(?:/local)?/bin/)(.+)/bin/python[\d.]*")


class SoftwareKind(StrEnum):
    MODULE = "module"
    CONDA = "conda"
    VIRTUALENV = "virtualenv"
    SPACK = "spack"
    CONTAINER = "container"

    @property
    def label(self) -> str:
        return {
            SoftwareKind.MODULE: "Module",
            SoftwareKind.CONDA: "Conda environment",
            SoftwareKind.VIRTUALENV: "Python environment",
            SoftwareKind.SPACK: "Spack",
            SoftwareKind.CONTAINER: "Container image",
        }[self]


@dataclass(frozen=True)
class Software:
    kind: SoftwareKind
    name: str


def find_software(script: str, values: Mapping[str, str]) -> list[Software]:
    """Return the software in order. A variable stays as it is written, unless `values` has it."""
    root = shell_parser.parse(script) if _MAY_NAME_SOFTWARE.search(script) else None
    found: list[Software] = []
    for command in shell_parser.outermost(root, "command") if root else ():
        text = shell_parser.text_of(command).replace("\\\n", " ")
        text = _VARIABLE.sub(lambda x: values.get(x[1] or x[2], x[0]), text)
        with suppress(ValueError):
            words = shlex.split(text)
            found += [Software(x, y[:MAX_NAME_LENGTH]) for x, y in _named_by(words) if y]
    return list(dict.fromkeys(found))[:MAX_NAMES]


def _named_by(words: Sequence[str]) -> Iterator[tuple[SoftwareKind, str]]:
    if not words or words[0] in ("echo", "printf"):
        return
    program, *rest = words
    plain = [word for word in rest if not word.startswith("-")]
    if program in ("module", "ml"):
        yield from ((SoftwareKind.MODULE, name) for name in module_commands.loaded_by(words))
    elif program in ("source", ".") and rest and posixpath.basename(rest[0]) == "activate":
        if len(rest) > 1:
            yield SoftwareKind.CONDA, rest[1]
        else:
            yield SoftwareKind.VIRTUALENV, rest[0].removesuffix("activate").removesuffix("/bin/")
    elif program == "spack" and plain[:1] == ["load"]:
        yield SoftwareKind.SPACK, " ".join(plain[1:])
    elif program == "spack" and plain[:2] == ["env", "activate"]:
        yield SoftwareKind.SPACK, " ".join(plain[2:])
    elif program in _CONDA and plain[:1] == ["activate"]:
        yield SoftwareKind.CONDA, [*plain, "base"][1]
    else:
        yield from _started_by(words)


def _started_by(words: Sequence[str]) -> Iterator[tuple[SoftwareKind, str]]:
    """Find what a program runs in, wherever it stands behind a launcher such as srun."""
    for at, word in enumerate(words):
        program, rest = posixpath.basename(word), words[at + 1 :]
        if program in _CONDA and rest[:1] == ["run"]:
            named = (y for x, y in pairwise(rest) if x in ("-n", "--name", "-p", "--prefix"))
            yield SoftwareKind.CONDA, next(named, "")
        elif program in ("apptainer", "singularity") and {"exec", "run"} & set(rest[:3]):
            # An image that a variable names is known only by its place, after the subcommand.
            first = rest[1] if len(rest) > 1 and not rest[1].startswith("-") else ""
            yield SoftwareKind.CONTAINER, next(filter(_IMAGE.fullmatch, rest), first)
        elif word.startswith("--container-image="):
            yield SoftwareKind.CONTAINER, word.partition("=")[2]
        elif "=" not in word and (match := _INTERPRETER.fullmatch(word)):
            yield SoftwareKind.VIRTUALENV, match[1]
