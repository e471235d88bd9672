"""Makes the API refuse input that it would otherwise ignore, so that a client's typo is noticed."""

import json
from collections import Counter
from collections.abc import Callable
from functools import wraps
from typing import Any

from django.http import HttpRequest
from ninja.parser import Parser

from scheduler.model.errors import Refused, TooLarge

MAX_FIELDS = 100


class StrictParser(Parser):
    """A JSON parser that refuses objects with a repeated field or with too many fields."""

    def parse_body(self, request: HttpRequest) -> Any:
        return json.loads(request.body, object_pairs_hook=_as_object)


def _as_object(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    # Each unknown field becomes a validation error, and collecting 100,000 of them takes seconds.
    if len(pairs) > MAX_FIELDS:
        raise TooLarge(f"A JSON object may have {MAX_FIELDS} fields.")
    for name, count in Counter(name for name, _ in pairs).most_common(1):
        if count > 1:
            raise Refused(f"The field “{name[:80]}” is given twice. Give it once.")
    return dict(pairs)


def refuse_unread_input(view: Any) -> Callable[..., Any]:
    """Make a route that changes something refuse a query or a body that it would ignore."""
    operation = view._ninja_operation
    models = {each.__ninja_param_source__: each for each in operation.models}
    parameters = list(models["query"].__ninja_flatten_map__) if "query" in models else []
    takes_body = "body" in models or "requestBody" in (operation.openapi_extra or {})
    advice = f"Its query takes {', '.join(parameters) or 'no parameter'}."

    @wraps(view)
    def checked(request: HttpRequest, **arguments: Any) -> Any:
        for name, values in request.GET.lists():
            if name not in parameters:
                raise Refused(f"This route has no parameter “{name[:80]}”. {advice}")
            if len(values) > 1:
                raise Refused(f"The parameter “{name}” is given twice. Give it once.")
        if not takes_body and _has_body(request):
            raise Refused(f"This route takes no body. {advice}")
        return view(request, **arguments)

    return view if operation.methods == ["GET"] else checked


def _has_body(request: HttpRequest) -> bool:
    """Return whether the request has a body, not counting an empty form or an empty JSON value.

    Some clients always send one of those.
    """
    if request.method == "POST" and request.content_type == "multipart/form-data":
        return bool(request.POST or request.FILES)
    return b"".join(request.body.split()) not in (b"", b"{}", b"null")
