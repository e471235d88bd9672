"""The submit commands that HTCondor has, and the warning for one that is nearly spelled so.

Any name defines a macro, so HTCondor itself accepts a misspelt command.
"""

from collections.abc import Collection, Iterator
from difflib import SequenceMatcher, get_close_matches

from scheduler.adapters.htcondor.submit_file.syntax import Statement
from scheduler.model.requests import ScriptWarning
from scheduler.notation.spelling import Vocabulary, with_suggestion

# These are the usual commands, and the rarer ones that are spelled nearly like them.
KNOWN = """
    accounting_group accounting_group_user allowed_execute_duration allowed_job_duration args
    arguments batch_name container_image docker_image environment error executable getenv hold
    initial_dir initialdir input log log_xml max_idle max_materialize max_retries notification
    notify_user on_exit_hold on_exit_hold_reason on_exit_hold_subcode on_exit_remove output
    output_destination output_directory periodic_hold periodic_hold_reason periodic_hold_subcode
    periodic_release periodic_remove periodic_vacate preserve_relative_paths priority rank
    request_cpus request_disk request_gpus request_memory require_gpus requirements
    retry_request_disk retry_request_memory should_transfer_files stream_error stream_input
    stream_output transfer_checkpoint_files transfer_error transfer_executable transfer_input
    transfer_input_files transfer_input_remaps transfer_output transfer_output_files
    transfer_output_remaps universe when_to_transfer_output +JobDurationCategory +ProjectName
    +SingularityImage
""".split()  # noqa: SIM905
SPELLING_OF = {name.lower(): name for name in KNOWN}
# Most commands may also be written as the attribute that they set: RequestCpus.
ALIASES = {name.replace("_", "") for name in SPELLING_OF}
COMMANDS = Vocabulary(
    names=SPELLING_OF,
    synonyms={
        **dict.fromkeys(("cpus", "cores", "request_cores"), "request_cpus"),
        **dict.fromkeys(("mem", "memory", "request_mem", "request_ram"), "request_memory"),
        **dict.fromkeys(("walltime", "time_limit", "request_walltime"), "allowed_job_duration"),
        "gpus": "request_gpus",
        "disk": "request_disk",
    },
    likely=0.85,
)


def warnings(command: Statement, line: str, in_file: Collection[str]) -> Iterator[ScriptWarning]:
    """Warn if the command seems misspelt. `in_file` has the names of all the file's commands."""
    name = command.name
    if name in SPELLING_OF or name.lstrip("+") in ALIASES:
        return
    if meant := SPELLING_OF.get(COMMANDS.suggest(name).name):
        written = command.text.partition("=")[0].strip()
        message = with_suggestion(f"HTCondor has no command “{written}”.", f"“{meant}”")
        is_certain = command.line == command.last_line and _is_certain(name, meant, in_file)
        corrected = line.replace(written, meant, 1) if is_certain else None
        yield ScriptWarning(command.line, message, corrected)


def _is_certain(name: str, meant: str, in_file: Collection[str]) -> bool:
    """Tell whether the name is very like one command, and clearly less like any other."""
    # A site may read any +attribute, and a correction would clash with a command spelled right.
    if name.startswith("+") or meant.lower() in in_file or name in COMMANDS.synonyms:
        return False
    first, second = (
        SequenceMatcher(None, each, name).ratio()
        for each in get_close_matches(name, SPELLING_OF, n=2, cutoff=0)
    )
    return first >= 0.9 and first - second > 0.05
