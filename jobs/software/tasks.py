"""The Celery task that searches a cluster for a user's software."""

from celery import shared_task

from jobs.background.sending import Task
from jobs.background.task_queues import TaskQueue
from jobs.software import search_worker
from jobs.software.models import SoftwareSearch

SEARCHES = TaskQueue(per_user=1)


@shared_task(name=Task.SEARCH_SOFTWARE.value)
def search_software(search_id: int) -> None:
    owner = SoftwareSearch.objects.filter(pk=search_id).values_list("user", "cluster").first()
    SEARCHES.run_task(owner, lambda: search_worker.perform(search_id))
