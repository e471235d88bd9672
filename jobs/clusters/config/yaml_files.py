"""YAML as people write it: templates' manifests, and Open OnDemand's descriptions of clusters."""

import base64
import re

import yaml

from scheduler.model.errors import Refused

MOST_ALIASES = 20
MOST_LEVELS = 20
NOTHING = (None, "")
YES, NO = ("yes", "true", "on"), ("no", "false", "off")


class _Loader(yaml.BaseLoader):
    def construct_scalar(self, node: yaml.ScalarNode) -> str:
        """YAML's words for nothing become empty, unless they are in quotes."""
        text = super().construct_scalar(node)
        return "" if node.style is None and text in ("~", "null", "Null", "NULL") else text

    def decode(self, node: yaml.ScalarNode) -> str:
        """Ruby writes text with accents as `!binary` if it does not know its encoding."""
        return base64.b64decode(self.construct_scalar(node)).decode(errors="replace")


_Loader.add_constructor("!binary", _Loader.decode)
_Loader.add_constructor("tag:yaml.org,2002:binary", _Loader.decode)


def load(text: str, file_name: str) -> object:
    """Dictionaries, lists and text. No value is converted: a template may be called “no”."""
    # Text pasted from a web page has no-break spaces, which YAML does not take for spaces.
    text = text.replace("\xa0", " ")
    try:
        _refuse_if_inflated(text, file_name)
        return yaml.load(text, _Loader)
    except yaml.MarkedYAMLError as error:
        line = f", line {error.problem_mark.line + 1}" if error.problem_mark else ""
        raise Refused(
            f"{file_name}{line} is not valid YAML: {error.problem}. "
            "Indent with spaces, and put quotes around text that has a colon."
        ) from None
    except (yaml.YAMLError, RecursionError, ValueError, OverflowError):  # the last two by \U…
        raise Refused(f"{file_name} is not valid YAML.") from None


def text_of(value: object, where: str) -> str:
    if value in NOTHING:
        return ""
    if not isinstance(value, str):
        raise Refused(f"{where} must be text. Put it in quotes.")
    return re.sub("[\0\ud800-\udfff]", "\ufffd", value).strip()


def _refuse_if_inflated(text: str, file_name: str) -> None:
    """Aliases and nesting make a small file take any amount of time and memory."""
    aliases = levels = 0
    for event in yaml.parse(text, yaml.BaseLoader):
        aliases += isinstance(event, yaml.AliasEvent)
        levels += isinstance(event, yaml.CollectionStartEvent)
        levels -= isinstance(event, yaml.CollectionEndEvent)
        if aliases > MOST_ALIASES:
            raise Refused(f"{file_name} has more than {MOST_ALIASES} aliases (*name).")
        if levels > MOST_LEVELS:
            raise Refused(f"{file_name} is nested more than {MOST_LEVELS} levels deep.")
