"""One adapter per scheduler, by the name that the configuration gives it."""

from scheduler.adapters.base import Adapter

ADAPTERS: dict[str, type[Adapter]] = {}
