"""What Jobdeck changes in a repository must not show in `git status`."""

import os

from scheduler.transports.local import LocalTransport
from scheduler.workspace import git_status
from tests.support.git_projects import GitProject


def test_only_untracked_scripts_are_made_executable(tmp_path):
    project = GitProject(tmp_path / "proj", {"bin/tracked.sh": "true\n", ".gitignore": "new.sh\n"})
    project.write({"bin/new.sh": "true\n", "../outside.sh": "true\n"})
    paths = [project.path / "bin/tracked.sh", project.path / "bin/new.sh", tmp_path / "outside.sh"]

    git_status.make_executable_unless_tracked(LocalTransport().run, list(map(str, paths)))

    assert [os.access(each, os.X_OK) for each in paths] == [False, True, True]
    assert project.status == []
