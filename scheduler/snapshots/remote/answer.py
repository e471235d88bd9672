"""Runs one operation within a time limit, and prints its answer as JSON."""

import json
import signal
import sys
from typing import Any, Callable, Dict

Message = Dict[str, Any]


class Failure(Exception):
    """Its text is shown to the user."""


class OutOfTime(Exception):
    """Raised once, wherever the program is when its time is up."""


def _interrupt(*_: object) -> None:
    raise OutOfTime


def answer(operation: Callable[[Message], Message], request: Message) -> None:
    signal.signal(signal.SIGALRM, _interrupt)
    signal.alarm(request["seconds"])
    try:
        result = operation(request)
    except OutOfTime:
        result = {"failure": f"It took more than {request['seconds']} seconds."}
    except (Failure, OSError) as problem:
        result = {"failure": str(problem)}
    signal.alarm(0)
    json.dump(result, sys.stdout)
