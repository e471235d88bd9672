"""The words and icon for each control, such as stop or hold, which are the same on every page."""

from dataclasses import dataclass

from scheduler.model.controls import Control


@dataclass(frozen=True)
class ControlWords:
    control: Control
    label: str
    verb: str  # The words that go before a count, as in “Stop 3 jobs”.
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
            label="Stop",
            verb="Stop",
            doing="stopping",
            done="stopped",
            icon="stop",
            effect="A job that waits is taken out of the queue. One that runs is ended, and what "
            "it has not yet written to its files is lost.",
            is_destructive=True,
        ),
        ControlWords(
            Control.HOLD,
            label="Hold",
            verb="Hold",
            doing="holding",
            done="held",
            icon="hand-raised",
            effect="A held job stays in the queue, and does not start until it is released.",
        ),
        ControlWords(
            Control.RELEASE,
            label="Release",
            verb="Release",
            doing="releasing",
            done="released",
            icon="lock-open",
            effect="A released job waits for its turn again.",
        ),
        ControlWords(
            Control.SUSPEND,
            label="Suspend",
            verb="Suspend",
            doing="suspending",
            done="suspended",
            icon="pause",
            effect="A suspended job is paused where it is.",
        ),
        ControlWords(
            Control.RESUME,
            label="Resume",
            verb="Resume",
            doing="resuming",
            done="resumed",
            icon="play",
            effect="A resumed job goes on from where it was paused.",
        ),
        ControlWords(
            Control.SIGNAL,
            label="Send a signal",
            verb="Signal",
            doing="signalling",
            done="signalled",
            icon="bolt",
            effect="A script or program that does not handle the signal is ended by it.",
            is_destructive=True,
        ),
        ControlWords(
            Control.LOWER_PRIORITY,
            label="Lower the priority",
            verb="Lower the priority of",
            doing="lowering",
            done="lowered",
            icon="arrow-down",
            effect="Other jobs then go first.",
        ),
        ControlWords(
            Control.REQUEUE,
            label="Requeue",
            verb="Requeue",
            doing="requeuing",
            done="requeued",
            icon="arrow-uturn-left",
            effect="A requeued job is ended, and waits in the queue again.",
            is_destructive=True,
        ),
        ControlWords(
            Control.CLEAR_ERROR,
            label="Clear the error",
            verb="Clear",
            doing="clearing",
            done="cleared",
            icon="wrench",
            effect="The scheduler then tries to start the job again.",
        ),
    )
}
