"""The template tags and filters that every page can use without loading them.

static/pages/times.js keeps the times that they render current.
"""

import re
from datetime import UTC, datetime, timedelta
from typing import Any

from django import template
from django.conf import settings
from django.template.defaulttags import querystring
from django.utils import timezone
from django.utils.html import format_html, format_html_join
from django.utils.safestring import SafeString
from markdown_it import MarkdownIt

from jobs.pages import highlighting, icons, non_utf8, states
from scheduler.model.states import State
from scheduler.notation import quantities

register = template.Library()
register.filter("portable", non_utf8.portable)
register.filter("readable", non_utf8.readable)

_markdown = MarkdownIt("js-default").disable("image")


@register.simple_tag(name="icon")
def icon_tag(name: str) -> SafeString:
    return icons.icon(name)


@register.simple_tag
def state_badge(state: str, label: str = "") -> SafeString:
    style = states.STATE_STYLES[State(state)]
    return format_html(
        '<span class="state state-{}">{}<span>{}</span></span>',
        state,
        icons.icon(style.icon),
        label or style.label,
    )


@register.simple_tag
def tick(value: int, name: str) -> SafeString:
    """Render the checkbox that selects a row."""
    return format_html(
        '<input type="checkbox" name="ticked" value="{}" aria-label="Choose {}" '
        'autocomplete="off">',
        value,
        name[:80],
    )


@register.filter
def size(count: int | None) -> str:
    return "–" if count is None else quantities.format_size(count)


@register.filter
def duration(seconds: int | None) -> str:
    return "–" if seconds is None else quantities.format_duration(seconds)


@register.filter
def when(moment: datetime | float | None) -> str:
    """Render a date and time, which the browser converts to the viewer's time zone."""
    return _time("when", moment)


@register.filter
def ago(moment: datetime | float | None) -> str:
    return _time("ago", moment)


@register.filter
def elapsed(moment: datetime) -> str:
    return _time("elapsed", moment)


@register.filter
def time_left(moment: datetime) -> str:
    return _time("left", moment)


@register.simple_tag
def time_used(job: Any) -> str:
    """Render how long a run or a queue entry has run. The browser keeps counting while it runs."""
    end = job.suspended_at or job.ended_at
    if job.started_at is None or not (end or job.is_running):
        return "–"
    start = job.started_at + timedelta(seconds=job.suspended_seconds)
    if end is None:
        return _time("elapsed", start)
    return quantities.format_duration(max(0, round((end - start).total_seconds())))


@register.filter
def percent(share: float | None) -> str:
    return "–" if share is None else f"{share:.0%}"


@register.filter
def control_url(entry: Any, control: str) -> str:
    return str(entry.control_url(control))


@register.simple_tag(takes_context=True)
def query_with_filter(context: template.Context, name: str, value: str) -> str:
    """Return the query string of the same list with one more filter, ungrouped and on page one."""
    changes = {"by": None, "page": None, "open": None, name: value}
    return str(querystring(context, None, **changes))


@register.simple_tag
def csrf_cookie_name() -> str:
    return settings.CSRF_COOKIE_NAME


@register.simple_tag
def upload_limit() -> int | None:
    return settings.UPLOAD_LIMIT_BYTES


@register.simple_tag
def server_time() -> float:
    return timezone.now().timestamp()


@register.filter
def markdown(text: str) -> SafeString:
    """Render Markdown safely: HTML in it is escaped, and no image is loaded."""
    return SafeString(_markdown.render(text))


@register.filter
def first_paragraph(text: str) -> str:
    """Return the first paragraph of Markdown as plain text."""
    inline = next((token for token in _markdown.parse(text) if token.children), None)
    parts = inline.children or [] if inline else []
    return "".join(" " if part.type == "softbreak" else part.content for part in parts)


@register.simple_tag
def code_block(script: str) -> SafeString:
    return format_html('<pre class="code" tabindex="0">{}</pre>', highlighting.highlight(script))


@register.simple_tag
def directive_pattern() -> str:
    return highlighting.DIRECTIVE


@register.simple_tag
def command_block(command: str) -> SafeString:
    """Render a command line that wraps between its words, and not at a flag's hyphens."""
    words = format_html_join(
        "", '<span class="word">{}</span>{}', re.findall(r"(\S+)(\s*)", command)
    )
    return format_html('<pre class="code wrapped" tabindex="0">{}</pre>', words)


@register.simple_tag
def live(
    seconds: float | str, address: str = "", at_once: bool = False, topics: str = ""
) -> SafeString:
    """Return the attributes of a region that live.js refreshes, by default from the page's URL.

    With 0 seconds, the region has no timer. It is also refreshed when the user changes something,
    and when one of `topics`, which are separated by spaces, is announced by `changes.announce`.
    """
    return format_html(
        'data-live="{}" hx-get="{}" hx-trigger="{}" hx-swap="morph" hx-sync="this:replace"{}',
        seconds,
        address,
        "load, refresh" if at_once else "refresh",
        format_html(' data-topics="{}"', topics) if topics else "",
    )


def _time(style: str, moment: datetime | float | None) -> str:
    if moment is None:
        return "–"
    if not isinstance(moment, datetime):
        moment = datetime.fromtimestamp(moment, UTC)
    moment = moment.astimezone(UTC)
    return format_html(
        '<time datetime="{}" data-style="{}">{}</time>',
        moment.isoformat(timespec="milliseconds"),
        style,
        f"{moment:%Y-%m-%d %H:%M} UTC",
    )
