"""The template tags by which any page shows the centre's settings and messages."""

from functools import lru_cache

from django import template
from django.contrib.auth.models import User
from django.utils.safestring import SafeString

from jobs.centre import announcements, config, motd
from jobs.centre.centre_file import Centre
from jobs.centre.models import Level
from jobs.pages import icons, template_tags

ICONS = {
    Level.INFO: "information-circle",
    Level.SUCCESS: "check-circle",
    Level.WARNING: "exclamation-triangle",
    Level.DANGER: "exclamation-circle",
}

register = template.Library()
# Every page shows the same few texts.
_markdown = lru_cache(64)(template_tags.markdown)


@register.simple_tag
def current_centre() -> Centre:
    """This is a tag, because error pages are rendered without the context processors."""
    return config.current()


@register.simple_tag
def announcements_for(user: User) -> announcements.Shown:
    return announcements.shown_to(user)


@register.simple_tag
def motd_for(user: User) -> motd.Messages:
    return motd.shown_to(user)


@register.simple_tag
def level_icon(level: str) -> SafeString:
    return icons.icon(ICONS[Level(level)])


@register.filter
def cached_markdown(text: str) -> SafeString:
    return _markdown(text)
