"""The keywords that LoadLeveler has, and the warnings for those that it does not have."""

import re
from collections.abc import Iterator, Sequence

from scheduler.adapters.loadleveler.command_file.syntax import COMMON, QUEUE
from scheduler.model.requests import ScriptWarning
from scheduler.notation.scripts import comments
from scheduler.notation.spelling import Vocabulary, with_suggestion

KEYWORDS = COMMON | (
    {"adjust_wall_clock_limit", "arguments", "blocking", "bulkxfer", "checkpoint", "comment"}
    | {"coschedule", "cpus_per_core", "dependency", "energy_policy_tag", "energy_saving_req"}
    | {"env_copy", "error", "first_node_tasks", "group", "hold", "host_file", "image_size", "input"}
    | {"island_count", "large_page", "ll_res_id", "max_perf_decrease_allowed", "max_processors"}
    | {"mcm_affinity_options", "metacluster_job", "min_processors", "minimize_time_to_solution"}
    | {"node_topology", "node_usage", "notification", "notify_user", "output", "parallel_path"}
    | {"parallel_threads", "preferences", QUEUE, "recurring", "requirements", "restart", "rset"}
    | {"restart_from_ckpt", "restart_on_same_nodes", "shell", "smt", "startdate", "step_name"}
    | {"step_resources", "task_affinity", "task_geometry", "trace", "user_priority"}
    | {f"{name}_limit" for name in ("as", "core", "cpu", "data", "file", "job_cpu", "locks")}
    | {f"{name}_limit" for name in ("memlock", "nofile", "nproc", "rss", "stack")}
)
FAMILIES = ("bg_", "ckpt_", "cluster_", "dstg_", "network.")

_WITH_VALUE = Vocabulary(names=KEYWORDS, likely=0.6, certain=0.88)
_WITHOUT_VALUE = Vocabulary(names={QUEUE}, likely=0.8, certain=0.88)
_KEYWORD = re.compile(r"\s*#\s*@\s*([A-Za-z][\w.-]*)\s*(=|$)")


def warnings(lines: Sequence[str]) -> Iterator[ScriptWarning]:
    for number, line in comments(lines):
        match = _KEYWORD.match(line)
        if not match or (number > 1 and lines[number - 2].rstrip().endswith("\\")):
            continue
        word = match[1].lower()
        if word in KEYWORDS or word.startswith(FAMILIES):
            continue
        meant = (_WITH_VALUE if match[2] else _WITHOUT_VALUE).suggest(word)
        if meant or match[2]:  # without =, any word but one like queue begins a comment
            message = with_suggestion(f"LoadLeveler has no keyword {match[1]}.", meant.name)
            corrected = line[: match.start(1)] + meant.name + line[match.end(1) :]
            yield ScriptWarning(number, message, corrected if meant.is_certain else None)
