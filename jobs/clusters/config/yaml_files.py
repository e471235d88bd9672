"""Reads handwritten YAML safely: templates' manifests and Open OnDemand's cluster files."""

import base64
import re
from copy import deepcopy
from functools import lru_cache

import yaml

from scheduler.model.errors import Refused

MAX_ALIASES = 20
MAX_LEVELS = 20
EMPTY_VALUES = (None, "")
YES, NO = ("yes", "true", "on"), ("no", "false", "off")


class _Loader(yaml.BaseLoader):
    def construct_scalar(self, node: yaml.ScalarNode) -> str:
        """Return the text of a scalar, or an empty string for an unquoted YAML null."""
        text = super().construct_scalar(node)
        return "" if node.style is None and text in ("~", "null", "Null", "NULL") else text

    def decode(self, node: yaml.ScalarNode) -> str:
        """Decode a `!binary` scalar, which Ruby writes for accented text of unknown encoding."""
        return base64.b64decode(self.construct_scalar(node)).decode(errors="replace")


_Loader.add_constructor("!binary", _Loader.decode)
_Loader.add_constructor("tag:yaml.org,2002:binary", _Loader.decode)


def load(text: str, file_name: str) -> object:
    """Parse YAML into dictionaries, lists and strings.

    No value is converted to a number or a boolean, because a template may be called “no”.
    """
    # Text pasted from a web page has no-break spaces, which YAML does not treat as spaces.
    text = text.replace("\xa0", " ")
    try:
        return deepcopy(_parse(text, file_name))
    except yaml.MarkedYAMLError as error:
        line = f", line {error.problem_mark.line + 1}" if error.problem_mark else ""
        raise Refused(
            f"{file_name}{line} is not valid YAML: {error.problem}. "
            "Indent with spaces, and put quotes around text that has a colon."
        ) from None
    except (yaml.YAMLError, RecursionError, ValueError, OverflowError):
        # A bad \U escape raises either of the last two.
        raise Refused(f"{file_name} is not valid YAML.") from None


def text_of(value: object, where: str) -> str:
    """Return a loaded value as text that can be stored. `where` names it in the error message."""
    if value in EMPTY_VALUES:
        return ""
    if not isinstance(value, str):
        raise Refused(f"{where} must be text. Put it in quotes.")
    return re.sub("[\0\ud800-\udfff]", "\ufffd", value).strip()


@lru_cache(maxsize=32)
def _parse(text: str, file_name: str) -> object:
    """Remember recent results, because PyYAML is slow and a request reads a manifest repeatedly."""
    _refuse_if_too_complex(text, file_name)
    return yaml.load(text, _Loader)


def _refuse_if_too_complex(text: str, file_name: str) -> None:
    """Refuse aliases and nesting by which a small file could use unbounded time and memory."""
    aliases = levels = 0
    for event in yaml.parse(text, yaml.BaseLoader):
        aliases += isinstance(event, yaml.AliasEvent)
        levels += isinstance(event, yaml.CollectionStartEvent)
        levels -= isinstance(event, yaml.CollectionEndEvent)
        if aliases > MAX_ALIASES:
            raise Refused(f"{file_name} has more than {MAX_ALIASES} aliases (*name).")
        if levels > MAX_LEVELS:
            raise Refused(f"{file_name} is nested more than {MAX_LEVELS} levels deep.")
