"""Uploads that can be resumed, and batches of small files."""

import json
import posixpath
from collections.abc import Iterator
from contextlib import suppress

from django.conf import settings
from django.contrib.auth.models import User
from django.db import transaction
from django.db.models import QuerySet
from django.http import HttpRequest
from django.utils import timezone

from jobs import auditing
from jobs.background.sending import Task, enqueue
from jobs.clusters.connecting import connections, unfinished_writes
from jobs.files import audit_subjects, places
from jobs.files.models import UPLOAD_KEPT_FOR, Clash, Upload
from jobs.files.transfers import bodies
from jobs.files.workspaces import Workspace
from jobs.pages import non_utf8
from scheduler.file_agent import item_streams
from scheduler.file_agent.client import Bounds, FileAgent, data_frames
from scheduler.file_agent.item_streams import StreamedItem
from scheduler.file_agent.remote import items
from scheduler.file_agent.remote.items import Item
from scheduler.file_agent.remote.wire import Message
from scheduler.model.errors import ClusterError, NotFound, Refused, TooLarge
from scheduler.transports.files import check_path

# Asking for the quota takes as long as sending this much.
ASK_QUOTA_FROM_BYTES = 64 * 1024**2
MAX_UNFINISHED = 200  # for each user
MAX_LIST_BYTES = 1024**2
GIVE_UP_AFTER = 10 * UPLOAD_KEPT_FOR


def begin(workspace: Workspace, directory: str, name: str, length: int, clash: Clash) -> Upload:
    """Begin the upload of `name`, which may have folders that are then made, in `directory`."""
    bodies.refuse_if_over(length, settings.UPLOAD_LIMIT_BYTES)
    if {"", ".", ".."} & set(check_path(name).split("/")):
        raise Refused(f"“{name}” is not a file's name.")
    if unfinished(workspace.user).count() >= MAX_UNFINISHED:
        raise TooLarge(f"You have {MAX_UNFINISHED} unfinished uploads. Discard some in Files.")
    upload = Upload(owner=workspace.user, cluster=workspace.cluster.id, length=length, clash=clash)
    top = workspace.folder.absolute(directory)
    is_large = length >= ASK_QUOTA_FROM_BYTES
    draft_name = f".jobdeck-{upload.key[:16]}.part"
    draft = posixpath.join(top, posixpath.dirname(name), draft_name)
    with unfinished_writes.recorded(workspace.user.pk, upload.cluster, draft) as forget:
        made = workspace.agent.ask(
            "uploads.begin",
            directory=top,
            name=name,
            length=length,
            clash=clash.value,
            draft_name=draft_name,
            quota_left=places.quota_left(workspace.connection, top) if is_large else None,
        )
        upload.path, upload.draft, upload.inode = made["path"], made["draft"], made["inode"]
        with transaction.atomic():
            upload.save()
            forget()
    return upload


def get(user: User, key: str) -> Upload:
    if upload := Upload.objects.filter(owner=user, key=key).first():
        return upload
    raise NotFound("You have no such upload. It may have been discarded.")


def unfinished(user: User) -> QuerySet[Upload]:
    return Upload.objects.filter(owner=user, is_whole=False).order_by("pk")


def append(
    upload: Upload, offset: int | None = None, chunks: Iterator[bytes] | None = None
) -> None:
    """Add the chunks at the offset. Without them, only find out how far the upload has come."""
    if upload.is_whole:
        return
    row = Upload.objects.filter(pk=upload.pk)
    row.update(touched_at=timezone.now(), clash=upload.clash)
    request = {name: getattr(upload, name) for name in ("draft", "path", "inode", "length")}
    frames = data_frames(chunks) if chunks else None
    try:
        found = _agent(upload).ask(
            "uploads.append", frames, offset=offset, clash=str(upload.clash), **request
        )
    except NotFound:
        row.delete()
        raise
    upload.offset, upload.path, upload.touched_at = found["offset"], found["path"], timezone.now()
    upload.is_whole = upload.offset == upload.length
    row.update(**{x: getattr(upload, x) for x in ("offset", "path", "touched_at", "is_whole")})
    if upload.is_whole:
        subject = auditing.subject_so_far() or audit_subjects.of_cluster(upload.cluster)
        auditing.also_done(audit_subjects.WRITE, subject, detail=upload.path)


def discard(upload: Upload) -> None:
    if not upload.is_whole:
        _agent(upload).ask("uploads.discard", draft=upload.draft)
    upload.delete()


def request_discards() -> None:
    now = timezone.now()
    Upload.objects.filter(touched_at__lt=now - GIVE_UP_AFTER).delete()
    expired = Upload.objects.filter(touched_at__lt=now - UPLOAD_KEPT_FOR)
    expired.filter(is_whole=True).delete()
    for upload_id in expired.values_list("pk", flat=True):
        enqueue(Task.DISCARD_UPLOAD, upload_id)


def discard_expired(upload_id: int) -> None:
    for upload in Upload.objects.filter(
        pk=upload_id, touched_at__lt=timezone.now() - UPLOAD_KEPT_FOR
    ):
        with suppress(ClusterError):  # The next clean-up tries again.
            discard(upload)


def write_batch(
    request: HttpRequest, workspace: Workspace, directory: str, clash: Clash
) -> Message:
    """Write many small files at once, which one by one would each cost several round trips.

    The body is a line of JSON with each file's name and size, and then their contents. A name that
    ends in a slash is an empty folder.
    """
    try:
        listed = [
            (non_utf8.native(name), range(size).stop)
            for name, size in json.loads(request.readline(MAX_LIST_BYTES))
        ]
    except (ValueError, TypeError, AttributeError, RecursionError):
        raise Refused("Send a list of names and sizes first.") from None
    for _, size in listed:
        bodies.refuse_if_over(size, settings.UPLOAD_LIMIT_BYTES)
    streamed = (
        StreamedItem(
            Item(name, items.DIRECTORY, mode=0o777)
            if name.endswith("/")
            else Item(name, items.FILE, size),
            bodies.read_exactly(request, max(size, 0)),
        )
        for name, size in listed
    )
    return item_streams.write(
        workspace.agent, workspace.folder.absolute(directory), streamed, clash.value
    )


def _agent(upload: Upload) -> FileAgent:
    """The upload's paths were checked against its bounds when it began."""
    return FileAgent(connections.connect(upload.cluster, upload.owner).transport, Bounds([]))
