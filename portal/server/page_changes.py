"""The WebSocket over which a page hears of changes.

A message is a JSON list of topics, or an object whose `queue_seconds` is the least interval at
which the page is to refresh what shows the queue.
"""

import asyncio
import json
import math
import random
import time

from django.contrib.auth.models import User
from django.db import DatabaseError, InterfaceError

from jobs.active.access.viewer import Viewer
from jobs.pages import changes
from jobs.pages.redis_channel import Notice
from jobs.pages.websockets import WebSocket, in_thread

# Which clusters a user sees whole is looked up again after this long.
ACCESS_MAX_AGE_SECONDS = 15.0
# A poll changes something for nearly everyone. With more tabs than this, a process could not answer
# them all at once, so it leaves them to their timers.
MANY_TABS = 100
# It then sets those timers so that its tabs together refresh no more often than this.
REFRESHES_A_SECOND = 50
MAX_QUEUE_SECONDS = 30
SPREAD = 0.2


async def tell_of_changes(socket: WebSocket) -> None:
    async with asyncio.TaskGroup() as tasks:
        tasks.create_task(_send_topics(socket))
        while True:
            await socket.receive()  # A page sends nothing, but this notices when it has gone.


async def _send_topics(socket: WebSocket) -> None:
    own = changes.user_audience(socket.user.pk)
    heard = {own, changes.cluster_audience(changes.EVERYONE)}
    allowed: set[str] = set()
    look_up_at, queue_seconds = 0.0, 0.0
    # Tabs with the same interval would go on asking together, once a delay had bunched them.
    spread = random.uniform(1 - SPREAD, 1 + SPREAD)
    with changes.listening(own, changes.ANY_CLUSTER) as listener:
        await socket.send("[]")  # This tells the page that it now hears of changes.
        notices: set[Notice] = set()
        while True:
            if (seconds := _queue_seconds() * spread) != queue_seconds:
                queue_seconds = seconds
                await socket.send(json.dumps({"queue_seconds": queue_seconds}))
            if queue_seconds:
                notices = {each for each in notices if each.topic != changes.QUEUE}
            if time.monotonic() >= look_up_at and {each.audience for each in notices} - heard:
                allowed = await in_thread(_cluster_audiences_of, socket.user.pk)
                look_up_at = time.monotonic() + ACCESS_MAX_AGE_SECONDS
            if topics := {each.topic for each in notices if each.audience in heard | allowed}:
                await socket.send(json.dumps(sorted(topics)))
            notices = await listener.take()


def _queue_seconds() -> int:
    """Return the least interval for this process's tabs, or 0 if there are not many."""
    if (tabs := changes.open_tabs()) <= MANY_TABS:
        return 0
    return min(math.ceil(tabs / REFRESHES_A_SECOND), MAX_QUEUE_SECONDS)


def _cluster_audiences_of(user_id: int) -> set[str]:
    try:
        viewer = Viewer(User.objects.get(pk=user_id))
        seen_whole = filter(viewer.sees_everyone_on, viewer.clusters.values())
        return {changes.cluster_audience(cluster.id) for cluster in seen_whole}
    except (DatabaseError, InterfaceError):
        return set()
