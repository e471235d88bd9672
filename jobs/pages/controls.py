"""How each control is put into words and icons, the same on every page."""

from dataclasses import dataclass

from scheduler.controls import Control


@dataclass(frozen=True)
class ControlWords:
    control: Control
    label: str
    verb: str  # before “3 jobs”
    doing: str
    done: str
    icon: str
    effect: str
    is_destructive: bool = False


CONTROL_WORDS = {
    each.control: each
    for each in (
        ControlWords(
            Control.STOP,
            *("Stop", "Stop", "stopping", "stopped", "stop"),
            "A job that waits is taken out of the queue. One that runs is ended, and what it has "
            "not yet written to its files is lost.",
            is_destructive=True,
        ),
        ControlWords(
            Control.HOLD,
            *("Hold", "Hold", "holding", "held", "hand-raised"),
            "A held job stays in the queue, and does not start until it is released.",
        ),
        ControlWords(
            Control.RELEASE,
            *("Release", "Release", "releasing", "released", "lock-open"),
            "A released job waits for its turn again.",
        ),
        ControlWords(
            Control.SUSPEND,
            *("Suspend", "Suspend", "suspending", "suspended", "pause"),
            "A suspended job is paused where it is.",
        ),
        ControlWords(
            Control.RESUME,
            *("Resume", "Resume", "resuming", "resumed", "play"),
            "A resumed job goes on from where it was paused.",
        ),
        ControlWords(
            Control.SIGNAL,
            *("Send a signal", "Signal", "signalling", "signalled", "bolt"),
            "A script or program that does not handle the signal is ended by it.",
            is_destructive=True,
        ),
        ControlWords(
            Control.LOWER_PRIORITY,
            *("Lower the priority", "Lower the priority of", "lowering", "lowered", "arrow-down"),
            "Other jobs then go first.",
        ),
        ControlWords(
            Control.REQUEUE,
            *("Requeue", "Requeue", "requeuing", "requeued", "arrow-uturn-left"),
            "A requeued job is ended, and waits in the queue again.",
            is_destructive=True,
        ),
        ControlWords(
            Control.CLEAR_ERROR,
            *("Clear the error", "Clear", "clearing", "cleared", "wrench"),
            "The scheduler then tries to start the job again.",
        ),
    )
}
