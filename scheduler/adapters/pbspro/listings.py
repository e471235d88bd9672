"""How qstat is asked for jobs as JSON, by the adapter and by its capabilities."""

from scheduler.adapters.pbs.replies import Attributes
from scheduler.adapters.pbspro import qstat
from scheduler.adapters.pbspro import replies as pbspro_replies
from scheduler.model.commands import Reply

WITHOUT_TASKS = ("-f", "-F", "json")
IN_FULL = (*WITHOUT_TASKS, "-t")
NO_HISTORY = "not configured to maintain job history"


def jobs_in(reply: Reply) -> list[Attributes]:
    return qstat.with_ids(pbspro_replies.read_entries(reply, "Jobs"))
