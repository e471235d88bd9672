from contextlib import suppress

from celery import shared_task
from django.contrib.auth.models import User

from jobs.clusters import identities, registry
from scheduler.errors import Unreachable


@shared_task
def refresh_identity(user_id: int, cluster_id: str) -> None:
    if cluster := registry.find(cluster_id):
        with suppress(Unreachable):  # the polls say so, and the user's next request asks again
            identities.refresh(User.objects.get(pk=user_id), cluster)
