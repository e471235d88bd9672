"""Parses and validates the query strings of this app's pages."""

from typing import Annotated, Literal, TypeVar

from pydantic import BaseModel, Field, ValidationError

from jobs.active.lists.filters import Text
from jobs.active.lists.grouping import GroupBy
from jobs.pages.responses import UserRequest
from scheduler.model.errors import Refused

PAGE_SIZE = 50

Parameters = TypeVar("Parameters", bound=BaseModel)
Number = Annotated[int, Field(ge=1, lt=2**63)]


class PageParameters(BaseModel):
    """The parameters of a page other than its filters."""

    page: Number = 1
    open: list[Number] = []  # the keys of the expanded rows
    ticked: list[Number] = []  # the keys of the ticked rows
    key: Number | None = None  # the key of the entry that the page is about
    by: GroupBy | None = None
    find: Text = ""  # the words to search for in a job's attributes
    tab: Literal["", "output", "script", "processes"] = ""


def parse_query(request: UserRequest, model: type[Parameters]) -> Parameters:
    """Return the request's query string as a `model`, or raise `Refused` if a value is invalid."""
    given = {name: value for name, value in request.GET.items() if value}
    lists = {
        name: list(filter(None, request.GET.getlist(name)))[-limit:]
        for name, limit in (("open", PAGE_SIZE), ("ticked", 2 * PAGE_SIZE))
    }
    try:
        return model.model_validate({**given, **lists})
    except ValidationError as invalid:
        error = invalid.errors()[0]
        raise Refused(f"“{error['loc'][0]}” in the address is not valid. {error['msg']}.") from None
