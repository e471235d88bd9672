"""Packs a package of Jobdeck's into one Python program, to run on a cluster that lacks Jobdeck."""

import json
import re
from functools import cache
from importlib.resources import files

# The system's own come first, because a user's environment may be deleted while the program runs.
PYTHONS = ("/usr/bin/python3", "/usr/libexec/platform-python", "python3")

_PROGRAM = """import sys
if sys.version_info < (3, 6):
    sys.exit({needs_python!a})
import json, types
package = sys.modules[{package!a}] = types.ModuleType({package!a})
for name, source in json.loads({sources!a}):
    module = sys.modules[{package!a} + "." + name] = types.ModuleType({package!a} + "." + name)
    exec(compile(source, name + ".py", "exec"), vars(module))
    setattr(package, name, module)
module.main({argument!a})
"""


def pack(package: str, module: str, argument: object, needs_python: str) -> str:
    """Return a program that calls `main(argument)` of the module.

    It has the package's modules that this one imports. They may use only Python 3.6's own library.
    `needs_python` is what an older Python prints.
    """
    sources = _sources(package, module)
    return _PROGRAM.format(
        needs_python=needs_python, package=package, sources=sources, argument=argument
    )


def for_any_locale(text: str) -> str:
    """Return the text in a form that the program turns into its UTF-8 bytes, in any locale."""
    return text.encode(errors="surrogateescape").decode("ascii", "surrogateescape")


@cache
def _sources(package: str, module: str) -> str:
    """Return JSON with each module's name and source, after the modules that it imports."""
    sources: dict[str, str] = {}

    def add(name: str) -> None:
        source = (files(package) / f"{name}.py").read_text("utf-8")
        for part, names in re.findall(
            rf"^from {package}\.?(\w*) import (\([^)]*|.*)", source, re.M
        ):
            for needed in [part] if part else re.findall(r"(\w+)(?: as \w+)?", names):
                if needed not in sources:
                    add(needed)
        sources[name] = source

    add(module)
    return json.dumps(list(sources.items()))
