"""Lists sbatch's options, and reads them from a list of words as sbatch does."""

from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

_FLAGS = """
    consolidate-segments contiguous external help hold ignore-pbs no-requeue overcommit
    oversubscribe parsable quiet reboot spread-job spread-segments stepmgr test-only usage
    use-min-nodes verbose version wait
"""
# These take a value only if it is attached: --nice=5, never --nice 5.
_VALUE_OPTIONAL = "exclusive get-user-env nice no-kill oom-kill-step propagate requeue"
_VALUE_REQUIRED = """
    account acctg-freq array batch bb bbf begin chdir cluster-constraint clusters comment
    constraint container container-id core-spec cores-per-socket cpu-freq cpus-per-gpu
    cpus-per-task deadline delay-boot dependency distribution error exclude export export-file
    extra extra-node-info gid gpu-bind gpu-freq gpus gpus-per-node gpus-per-socket gpus-per-task
    gres gres-flags hint input job-name kill-on-invalid-dep licenses mail-type mail-user mcs-label
    mem mem-bind mem-per-cpu mem-per-gpu mincpus network nodefile nodelist nodes ntasks
    ntasks-per-core ntasks-per-gpu ntasks-per-node ntasks-per-socket open-mode output partition
    power prefer priority profile qos reservation resv-ports segment signal sockets-per-node
    switches thread-spec threads-per-core time time-min tmp tres-bind tres-per-task uid
    wait-all-nodes wckey wrap
"""
FLAGS = frozenset(_FLAGS.split())
VALUE_REQUIRED = frozenset(_VALUE_REQUIRED.split())
NAMES = FLAGS | VALUE_REQUIRED | frozenset(_VALUE_OPTIONAL.split())
ALIASES = {"cluster": "clusters", "tasks-per-node": "ntasks-per-node"}
LETTERS = {
    "A": "account",
    "a": "array",
    "B": "extra-node-info",
    "b": "begin",
    "C": "constraint",
    "c": "cpus-per-task",
    "D": "chdir",
    "d": "dependency",
    "e": "error",
    "F": "nodefile",
    "G": "gpus",
    "H": "hold",
    "h": "help",
    "i": "input",
    "J": "job-name",
    "k": "no-kill",
    "L": "licenses",
    "M": "clusters",
    "m": "distribution",
    "N": "nodes",
    "n": "ntasks",
    "O": "overcommit",
    "o": "output",
    "p": "partition",
    "Q": "quiet",
    "q": "qos",
    "S": "core-spec",
    "s": "oversubscribe",
    "t": "time",
    "V": "version",
    "v": "verbose",
    "W": "wait",
    "w": "nodelist",
    "x": "exclude",
}

# These are other ways to ask for the same resource. sbatch does not let one override another: it
# refuses the job, or grants both.
RIVALS = {
    "mem": ("mem-per-cpu", "mem-per-gpu"),
    "mem-per-cpu": ("mem", "mem-per-gpu"),
    "mem-per-gpu": ("mem", "mem-per-cpu"),
    "cpus-per-task": ("cpus-per-gpu",),
}
GPU_OPTIONS = ("gpus", "gpus-per-node", "gpus-per-socket", "gpus-per-task")


@dataclass(frozen=True)
class Word:
    text: str
    line: int = 0  # 0 on the command line


@dataclass(frozen=True)
class Option:
    name: str  # the long name in full, however it was written
    value: str
    text: str  # as written, less the quotes
    line: int
    is_known: bool = True  # site plugins and newer releases add options

    @property
    def argument(self) -> str:
        """Spell the option as one word for the command line."""
        has_value = self.value or self.name in VALUE_REQUIRED
        return f"--{self.name}={self.value}" if has_value else f"--{self.name}"


@dataclass(frozen=True)
class Mistake:
    """Something for which sbatch refuses the job."""

    line: int
    message: str


def read_options(words: Iterable[Word]) -> Iterator[Option | Mistake]:
    """Read options as getopt_long does, but carry on after a mistake."""
    remaining = deque(words)
    while remaining:
        word = remaining.popleft()
        if word.text.strip("-") == "" or not word.text.startswith("-"):
            advice = "Write options as --name=value, with quotes around a value that has spaces."
            yield Mistake(word.line, f"“{word.text}” is not an option. {advice}")
        elif word.text.startswith("--"):
            yield _long_option(word, remaining)
        else:
            yield from _short_options(word, remaining)


def _long_option(word: Word, remaining: deque[Word]) -> Option | Mistake:
    written, equals, value = word.text[2:].partition("=")
    names = _names_starting(written)
    if len(names) > 1:
        choices = " or ".join(f"--{name}" for name in names)
        return Mistake(word.line, f"--{written} could mean {choices}. Write it in full.")
    if not names:
        text = word.text
        if not equals and remaining and not remaining[0].text.startswith("-"):
            value = remaining.popleft().text
            text = f"{text} {value}"
        return Option(written, value, text, word.line, is_known=False)
    name = names[0]
    if name in FLAGS and equals:
        return Mistake(word.line, f"--{name} takes no value.")
    if name in VALUE_REQUIRED and not equals:
        return _with_next_word(name, word.text, word.line, remaining)
    return Option(name, value, word.text, word.line)


def _short_options(word: Word, remaining: deque[Word]) -> Iterator[Option | Mistake]:
    for position, letter in enumerate(word.text[1:], start=2):
        name = LETTERS.get(letter)
        if name in FLAGS:
            yield Option(name, "", f"-{letter}", word.line)
            continue
        value = word.text[position:]
        if name is None:
            yield Mistake(word.line, f"sbatch has no option -{letter}.")
        elif name in VALUE_REQUIRED and not value:
            yield _with_next_word(name, f"-{letter}", word.line, remaining)
        else:
            yield Option(name, value, f"-{letter}{value}", word.line)
        return


def _with_next_word(name: str, text: str, line: int, remaining: deque[Word]) -> Option | Mistake:
    if not remaining:
        return Mistake(line, f"{text} needs a value.")
    value = remaining.popleft().text
    return Option(name, value, f"{text} {value}", line)


def _names_starting(written: str) -> list[str]:
    written = ALIASES.get(written, written)
    if written in NAMES:
        return [written]
    spellings = (name for name in (*NAMES, *ALIASES) if written and name.startswith(written))
    return sorted({ALIASES.get(name, name) for name in spellings})
