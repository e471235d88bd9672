"""What an address says."""

from typing import Annotated, Literal, TypeVar

from pydantic import BaseModel, Field, ValidationError

from jobs.active.lists.filters import Text
from jobs.active.lists.grouping import By
from jobs.pages.responses import UserRequest
from scheduler.model.errors import Refused

PAGE_SIZE = 50

Parameters = TypeVar("Parameters", bound=BaseModel)
Number = Annotated[int, Field(ge=1, lt=2**63)]


class Place(BaseModel):
    """All besides the filters."""

    page: Number = 1
    open: list[Number] = []
    ticked: list[Number] = []
    key: Number | None = None
    by: By | None = None
    find: Text = ""
    tab: Literal["", "output", "script", "processes"] = ""


def read(request: UserRequest, kind: type[Parameters]) -> Parameters:
    given = {name: value for name, value in request.GET.items() if value}
    lists = {
        name: list(filter(None, request.GET.getlist(name)))[-most:]
        for name, most in (("open", PAGE_SIZE), ("ticked", 2 * PAGE_SIZE))
    }
    try:
        return kind.model_validate({**given, **lists})
    except ValidationError as invalid:
        error = invalid.errors()[0]
        raise Refused(f"“{error['loc'][0]}” in the address is not valid. {error['msg']}.") from None
