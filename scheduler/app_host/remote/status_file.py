"""The private file in which the host tells the portal where the app is, or why it has ended.

It is a JSON object with `state`. The state `ready` comes with `node`, `addresses`, `port`, `secret`
and `token`, and the states `idle` and `failed` with `problem`.
"""

import json
import os
from typing import Any

NAME = ".jobdeck/app.json"


def write(job_directory: str, state: str, **fields: Any) -> None:
    path = os.path.join(job_directory, NAME)
    draft = f"{path}.{os.getpid()}"
    with open(os.open(draft, os.O_WRONLY | os.O_CREAT | os.O_TRUNC, 0o600), "w") as file:
        json.dump(dict(fields, state=state), file)
    os.rename(draft, path)
