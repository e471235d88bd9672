"""Real git repositories, as a researcher has them."""

import os
import subprocess

from tests.support.session.requirements import need_program

IDENTITY = ("-c", "user.name=Ada", "-c", "user.email=ada@example.org")


class GitProject:
    def __init__(self, path, files=None, *init_options):
        """The files are committed. Without any, the repository has no commit yet."""
        need_program("git")
        self.path = path
        path.mkdir(parents=True, exist_ok=True)
        self.git("init", "-q", "-b", "main", *init_options)
        if files:
            self.commit(files, "First version")

    def git(self, *arguments):
        environment = {"PATH": os.environ["PATH"], "GIT_OPTIONAL_LOCKS": "0"}
        command = ["git", *IDENTITY, *arguments]
        return os.fsdecode(subprocess.check_output(command, cwd=self.path, env=environment))

    def write(self, files):
        """A content of None removes the file."""
        for name, content in files.items():
            path = self.path / name
            path.parent.mkdir(parents=True, exist_ok=True)
            if content is None:
                path.unlink()
            else:
                path.write_bytes(content if isinstance(content, bytes) else content.encode())

    def commit(self, files, subject="Change it"):
        self.write(files)
        self.git("add", "--", *files)
        self.git("commit", "-q", "-m", subject)
        return self.head

    @property
    def head(self):
        return self.git("rev-parse", "HEAD").strip()

    @property
    def status(self):
        return self.git("status", "--porcelain").splitlines()

    def job(self, jobdeck, path=""):
        """A `Job` that runs in the project, or in a folder of it."""
        made = jobdeck.call("POST", "jobs", {"path": str(self.path / path), "in_place": True})
        return jobdeck.user.jobs.get(pk=made["id"])

    def state_of_git(self):
        """It differs after anything in .git was written, even for a moment, as a lock is."""
        inside = [self.path / ".git", *(self.path / ".git").rglob("*")]
        return {each: each.stat().st_mtime_ns for each in inside}
