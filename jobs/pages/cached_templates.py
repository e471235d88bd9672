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

register = template.Library()


@register.simple_tag(takes_context=True)
def cached_include(context: template.RequestContext, name: str, **values: Hashable) -> SafeString:
    """Do as `{% include name with … only %}` does. The values must be immutable."""
    return _render(
        name, context.request.META.get("QUERY_STRING", ""), get_script_prefix(), **values
    )


@lru_cache(CACHED_PARTS, typed=True)
def _render(name: str, query: str, address_prefix: str, /, **values: Hashable) -> SafeString:
    request = HttpRequest()
    request.GET = QueryDict(query.encode("latin-1"))  # WSGI gives its bytes as Latin-1.
    context = template.Context(values)
    context.request = request  # type: ignore[attr-defined]
    return template.Engine.get_default().get_template(name).render(context)
