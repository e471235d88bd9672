"""Shows the user's file tasks, unfinished uploads and deleted files, and acts on them."""

from datetime import timedelta

from django.core.paginator import Paginator
from django.db.models import Count, Max, Q, Sum
from django.http import HttpResponse
from django.shortcuts import render
from django.utils import timezone
from django.views.decorators.http import require_http_methods, require_POST

from jobs import auditing
from jobs.clusters.config import registry
from jobs.files import audit_subjects
from jobs.files.file_tasks import requesting, trash
from jobs.files.models import TRASH_KEPT_FOR, Action, FileTask, TaskState
from jobs.files.transfers import uploads
from jobs.pages.responses import UserRequest, done, page_or_fragment

SUCCESS_SHOWN_FOR = timedelta(minutes=3)
MAX_ENDED_SHOWN = 3
MAX_READ = 100
DELETED_ON_PAGE = 100


def activity(request: UserRequest) -> HttpResponse:
    own = FileTask.objects.filter(owner=request.user).defer("report", "details", "plan")
    is_recent = Q(ended_at__gt=timezone.now() - SUCCESS_SHOWN_FOR)
    shown = own.filter(is_recent | Q(state__in=(TaskState.RUNNING, TaskState.FAILED)))
    tasks = list(
        shown.filter(is_dismissed=False)
        .annotate(undoable=Count("deleted"))
        .order_by("-pk")[:MAX_READ]
    )
    running = [task for task in tasks if task.is_running]
    context = {
        "tasks": [*running, *[task for task in tasks if not task.is_running][:MAX_ENDED_SHOWN]],
        "is_busy": bool(running),
        "last_end": own.exclude(ended_at=None).order_by("ended_at").values_list("ended_at").last(),
        "uploads": uploads.unfinished(request.user),
    }
    return render(request, "files/activity.html", context)


def report(request: UserRequest, task_id: int) -> HttpResponse:
    return render(
        request, "files/dialogs/report.html", {"task": requesting.get(request.user, task_id)}
    )


@require_POST
@auditing.exempt("The task's own event gets the outcome.")
def cancel(request: UserRequest, task_id: int) -> HttpResponse:
    requesting.cancel(requesting.get(request.user, task_id))
    return done()


@require_POST
@auditing.exempt("It concerns only what a page shows.")
def dismiss(request: UserRequest, task_id: int) -> HttpResponse:
    task = requesting.get(request.user, task_id)
    FileTask.objects.filter(pk=task.pk).exclude(ended_at=None).update(is_dismissed=True)
    return done()


@require_POST
@auditing.action(audit_subjects.ACTIONS[Action.RESTORE])
def undo(request: UserRequest, task_id: int) -> HttpResponse:
    task = requesting.get(request.user, task_id)
    trash.request(Action.RESTORE, task.deleted.all())
    FileTask.objects.filter(pk=task.pk).update(is_dismissed=True)
    return done()


def deleted(request: UserRequest, cluster_id: str) -> HttpResponse:
    cluster = registry.get(cluster_id, request.user)
    items = trash.of_user(request.user, cluster.id)
    context = {
        "cluster": cluster,
        "page": Paginator(items, DELETED_ON_PAGE).get_page(request.GET.get("page")),
        **items.aggregate(total=Sum("size", default=0), newest=Max("pk")),
        "days": TRASH_KEPT_FOR.days,
    }
    return page_or_fragment(request, "files/deleted", context)


@require_POST
@auditing.action(audit_subjects.ACTIONS[Action.RESTORE], audit_subjects.describe_file)
def restore(request: UserRequest, cluster_id: str, item_id: int) -> HttpResponse:
    items = trash.of_user(request.user, registry.get(cluster_id, request.user).id)
    trash.request(Action.RESTORE, items.filter(pk=item_id))
    return done()


@require_http_methods(["GET", "POST"])
@auditing.action(audit_subjects.ACTIONS[Action.PURGE], audit_subjects.describe_file)
def purge(request: UserRequest, cluster_id: str, item_id: int) -> HttpResponse:
    """With `?and_earlier`, this concerns all that was listed, and nothing deleted since."""
    items = trash.of_user(request.user, registry.get(cluster_id, request.user).id)
    items = (
        items.filter(pk__lte=item_id) if "and_earlier" in request.GET else items.filter(pk=item_id)
    )
    if request.method == "POST":
        trash.request(Action.PURGE, items)
        return done()
    totals = items.aggregate(count=Count("pk"), size=Sum("size"), files=Sum("files"))
    return render(request, "files/dialogs/purge.html", totals | {"first": items.first()})
