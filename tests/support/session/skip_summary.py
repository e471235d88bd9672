"""A pytest plugin that ends a run by saying what was skipped, and how to get what is missing."""

import json
from collections import Counter
from pathlib import Path

LAST_WORDS = (
    "The tests of schedulers, sshd and sites also need root. As root on a Debian machine kept for\n"
    "testing, .ci/run installs all of this but the samples. See docs/contributors/testing.md."
)


def pytest_addoption(parser):
    parser.addoption(
        "--skips-to",
        type=Path,
        metavar="FILE",
        help="write the reasons for skipping to FILE as JSON, for a summary of several runs",
    )


def pytest_terminal_summary(terminalreporter, config):
    skipped = terminalreporter.stats.get("skipped", [])
    reasons = [report.longrepr[2].removeprefix("Skipped: ") for report in skipped]
    if file := config.getoption("skips_to"):
        file.write_text(json.dumps(reasons))
    elif reasons:
        terminalreporter.write_line(summary(reasons))


def summary(reasons):
    """Return a line for each missing thing, given one reason for each skipped test."""
    missing = Counter(reason for reason in reasons if reason.startswith("needs "))
    lines = []
    if inapplicable := len(reasons) - missing.total():
        lines.append(f"Skipped as not applying to their scheduler or database: {inapplicable}.")
    if missing:
        lines.append(f"Skipped for what this machine lacks: {missing.total()}.")
        for reason, count in missing.most_common():
            what, _, remedy = reason.removeprefix("needs ").partition(": ")
            lines.append(f"{count:6}  {what:<18} {remedy}")
        lines.append(LAST_WORDS)
    else:
        lines.append("No test was skipped for anything that this machine lacks.")
    return "\n".join(lines)
