"""Renders a part of a page once, for all the pages that give it the same values.

Such a template gets nothing but those values, and the query string for `{% querystring %}`. Equal
values therefore give equal HTML, which is never out of date and tells no user of another.
"""

from collections.abc import Hashable
from functools import lru_cache

from django import template
from django.http import HttpRequest, QueryDict
from django.urls import get_script_prefix
from django.utils.safestring import SafeString

CACHED_PARTS = 2000
MAX_CACHED_QUERY_LENGTH = 500  # Each link of a part repeats the query string.

register = template.Library()


@register.simple_tag(takes_context=True)
def cached_include(context: template.RequestContext, name: str, **values: Hashable) -> SafeString:
    """Do as `{% include name with … only %}` does. The values must be immutable."""
    query = context.request.GET.urlencode()
    render = _render if len(query) <= MAX_CACHED_QUERY_LENGTH else _render.__wrapped__
    return render(name, query, get_script_prefix(), **values)


@lru_cache(CACHED_PARTS, typed=True)
def _render(name: str, query: str, address_prefix: str, /, **values: Hashable) -> SafeString:
    request = HttpRequest()
    request.GET = QueryDict(query)
    context = template.Context(values)
    context.request = request  # type: ignore[attr-defined]
    return template.Engine.get_default().get_template(name).render(context)
