"""A diff is one that git can apply, and stays within its limits."""

import pytest

from jobs.composer.provenance import line_diffs
from tests.support.git_projects import GitProject

LINES = "".join(f"{number}\n" for number in range(40))


@pytest.mark.parametrize(
    ("before", "after"),
    [
        (LINES, LINES.replace("\n12\n", "\nx\ny\n").replace("\n30\n", "\n")),
        (LINES, f"{LINES}no end"),
        ("a\n" * 20, "a\n" * 21),
        ("", "new\n"),
    ],
)
def test_git_applies_the_diff(tmp_path, before, after):
    project = GitProject(tmp_path)
    lines = ["--- a/file", "+++ b/file", *line_diffs.between(before, after), ""]
    project.write({"file": before, "patch": "\n".join(lines)})

    project.git("apply", "patch")

    assert (tmp_path / "file").read_text() == after


def test_huge_difference_is_cut_and_says_so():
    lines = line_diffs.between("a\nb\n" * 100_000, "b\nc\n" * 100_000)

    assert len(lines) == line_diffs.MAX_LINES + 1
    assert "Only the first 1,000 lines" in lines[-1]
