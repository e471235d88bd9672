"""Packs what a search found for its row, and keeps the latest few unpacked in each process."""

import zlib
from dataclasses import dataclass
from datetime import datetime
from functools import lru_cache

from pydantic import TypeAdapter

from jobs.software.models import SoftwareSearch
from scheduler.software.environments import EnvironmentList
from scheduler.software.modules import ModuleList


@dataclass(frozen=True)
class Software:
    module_list: ModuleList
    environment_list: EnvironmentList


NOTHING = Software(ModuleList(None), EnvironmentList((), frozenset(), is_complete=True))
_AS_JSON = TypeAdapter(Software)


def pack(software: Software) -> bytes:
    return zlib.compress(_AS_JSON.dump_json(software))


def read(search: SoftwareSearch) -> Software:
    return _read(search.pk, search.ended_at) if search.found_at else NOTHING


@lru_cache(maxsize=8)
def _read(search_id: int, _ended_at: datetime) -> Software:
    content = SoftwareSearch.objects.values_list("content", flat=True).get(pk=search_id)
    return _AS_JSON.validate_json(zlib.decompress(content))
