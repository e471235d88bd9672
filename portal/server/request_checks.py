"""Checks the line and headers of every request and handshake, before anything else reads them."""

from jobs.pages.websockets import Scope

MAX_ADDRESS_BYTES = 4094
MAX_HEADERS = 100
MAX_HEADER_BYTES = 8190
MAX_HEAD_BYTES = MAX_ADDRESS_BYTES + MAX_HEADERS * MAX_HEADER_BYTES


class Refusal(Exception):
    """A request or handshake is to be answered with this status and text, and nothing else."""

    def __init__(self, status: int, message: str) -> None:
        super().__init__(message)
        self.status, self.message = status, message


def checked(scope: Scope) -> Scope:
    """Return the scope without the headers that could pass for others, or raise `Refusal`."""
    headers = [(name.lower(), value) for name, value in scope["headers"]]
    if len(scope["raw_path"]) + len(scope["query_string"]) > MAX_ADDRESS_BYTES:
        raise Refusal(414, "The address is too long.")
    longest = max((len(name) + len(value) for name, value in headers), default=0)
    if len(headers) > MAX_HEADERS or longest > MAX_HEADER_BYTES:
        raise Refusal(431, "The request's headers are too large.")
    # A proxy and this server could disagree on where such a body ends.
    if {b"content-length", b"transfer-encoding"} <= {name for name, _ in headers}:
        raise Refusal(400, "A request cannot have both Content-Length and Transfer-Encoding.")
    # WSGI writes hyphens as underscores, so X_Remote_User would pass for a proxy's X-Remote-User.
    return {**scope, "headers": [(name, value) for name, value in headers if b"_" not in name]}
