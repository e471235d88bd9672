"""Takes a snapshot: the commit, and each file that differs from it."""

import os
import re
import stat
from fnmatch import fnmatchcase
from typing import Dict, Iterator, List, Optional, Tuple

from scheduler.snapshots.remote import contents, versions
from scheduler.snapshots.remote.answer import Failure, Message, OutOfTime, answer
from scheduler.snapshots.remote.contents import Contents, is_source
from scheduler.snapshots.remote.git import Git
from scheduler.snapshots.remote.scan import Scan, Tracked, is_never_code, repository_of

MAX_FILES = 1000
MAX_HASHED_BYTES = 64 * 1024**2  # A larger file is known only by its size and time.
MAX_LEFT_OUT = 200
_LOG_NAME = re.compile(r".*\.(out|err|log|[oe]\d+([.-]\d+)?)", re.DOTALL)


def main(request: Message) -> None:
    answer(_record, request)


def _record(request: Message) -> Message:
    directory = os.path.realpath(request["directory"])
    os.stat(directory)
    try:
        return Recorder(request, directory, repository_of(directory)).record()
    except Failure as problem:
        note = f"The commit was not recorded, only the directory's own files. {problem}"
        return Recorder(request, directory, None, note).record()


class Recorder:
    def __init__(self, request: Message, directory: str, git: Optional[Git], *notes: str) -> None:
        self.request, self.git, self.problems = request, git, list(notes)
        self.root = git.directory if git else directory
        self.prefix = directory[len(self.root) :].strip("/")
        self.scan = Scan(self.root, self.prefix)
        self.contents = Contents(request)
        self.files: Dict[str, Message] = {}
        self.outputs: List[str] = []
        self.unlisted = 0
        self.always = set(self._files_to_record())
        self.inputs = set(request["inputs"])
        self.logs = [
            os.path.join(os.path.realpath(os.path.dirname(each)), os.path.basename(each))
            for each in request["logs"]
            if each.startswith((self.root, request["directory"]))
        ]
        self.busy_times = [
            (start, end)
            for place, start, end in request["busy_times"]
            if place == request["directory"] or f"{place}/".startswith(f"{self.root}/")
        ]

    def _files_to_record(self) -> Iterator[str]:
        """Yield the script and a form's uploads, unless a link leads to their folder."""
        directory, uploads = os.path.join(self.root, self.prefix), self.request["uploads"]
        places = [os.path.join(directory, self.request["script"])]
        for folder, _, names in os.walk(os.path.join(directory, uploads)) if uploads else ():
            places += [os.path.join(folder, name) for name in names]
        for place in places:
            if os.path.realpath(os.path.dirname(place)) == os.path.dirname(place):
                yield os.path.relpath(place, self.root)

    def record(self) -> Message:
        snapshot: Message = {"root": self.root, "prefix": self.prefix, "is_git": bool(self.git)}
        try:
            if self.git:
                snapshot.update(self._head(self.git))
                self.scan.repository(self.git)
            else:
                self.scan.directory()
            self._add_files()
            if self.git and self.request["lists_left_out"]:
                options = ("-zoi", "--directory", "--exclude-standard")
                self.scan.skipped += self.git.fields("ls-files", *options)
        except OutOfTime:
            if self.git and not self.scan.commits:
                raise
            self.scan.gaps.append(
                f"Not all files could be read within {self.request['seconds']} seconds."
            )
        commits = self.scan.commits
        snapshot.update(
            commit=commits.pop("", ""),
            submodules={path: commit for path, commit in commits.items() if commit},
            files=self.files,
            output_count=len(self.outputs),
            unlisted_count=self.unlisted,
            is_complete=not self.scan.gaps,
            problems=self.problems + self.scan.gaps,
        )
        return {"snapshot": snapshot, "contents": self.contents.encoded, "left_out": self._left()}

    def _head(self, git: Git) -> Message:
        branch = git.line("symbolic-ref", "-q", "HEAD", may_fail=True)
        described = git.line("rev-list", "-1", "--ignore-missing", "--format=%s", "HEAD", "--")
        return {
            "branch": re.sub("^refs/heads/", "", branch),
            "subject": described.partition("\n")[2][:200],
        }

    def _add_files(self) -> None:
        tracked = self.scan.tracked

        def importance(path: str) -> Tuple[bool, bool, bool, int, str]:
            is_other = path not in self.always
            return is_other, not is_source(path), path not in tracked, path.count("/"), path

        lacks_code = False
        for path in sorted(
            {*tracked, *self.scan.untracked, *(self.always - self.scan.indexed)}, key=importance
        ):
            info = self._regular_file(path)
            if path not in tracked and (info is None or self._is_output(path, info)):
                self.outputs += [path] if info else []
            elif path in tracked and self._is_as_committed(path, info, tracked[path]):
                continue
            elif len(self.files) < MAX_FILES:
                self.files[path] = self._change(path, info, tracked.get(path))
            else:
                self.unlisted += 1
                lacks_code |= path in tracked or is_source(path)
        if lacks_code:
            self.scan.gaps.append(
                f"Only {MAX_FILES:,} changed files are recorded, and there were more."
            )
        self._add_committed_contents()

    def _regular_file(self, path: str) -> Optional[os.stat_result]:
        try:
            info = os.lstat(f"{self.root}/{path}")
        except OSError:
            return None
        return info if stat.S_ISREG(info.st_mode) or stat.S_ISLNK(info.st_mode) else None

    def _is_output(self, path: str, info: os.stat_result) -> bool:
        """Tell whether an untracked file is a log, or was made while an earlier run ran."""
        place, results = f"{self.root}/{path}", self.request["results"]
        if path in self.always:
            return False
        if results and path.startswith(os.path.join(self.prefix, results, "")):
            return True
        if is_source(path):
            return False
        if _LOG_NAME.fullmatch(path) and not info.st_mode & stat.S_IXUSR:
            return True
        if any(x.count("/") == place.count("/") and fnmatchcase(place, x) for x in self.logs):
            return True
        was_busy = any(start <= info.st_mtime <= end for start, end in self.busy_times)
        return was_busy and path not in self.inputs

    def _is_as_committed(self, path: str, info: Optional[os.stat_result], known: Tracked) -> bool:
        """Tell whether the content is the commit's. git lists a file whose time alone differs."""
        if info is None or not known.base_blob:
            return info is None and not known.base_blob
        if (known.mode or versions.mode_of(info)) != known.base_mode:
            return False
        place, blob = f"{self.root}/{path}", known.base_blob
        try:
            if info.st_size <= contents.MAX_FILE_BYTES:
                return versions.blob_of(versions.read(place, info), blob) == blob
            is_hashed = info.st_size <= MAX_HASHED_BYTES
            return is_hashed and versions.blob_of_large(place, info, blob) == blob
        except OSError:
            return False

    def _change(
        self, path: str, info: Optional[os.stat_result], known: Optional[Tracked]
    ) -> Message:
        change: Message = {"before": None, "after": None, "is_tracked": bool(known)}
        if known and known.base_blob:
            change["before"] = {
                "digest": known.base_blob,
                "mode": known.base_mode,
                "omitted": contents.UNREADABLE,
            }
        if info:
            mode = (known and known.mode) or versions.mode_of(info)
            digest, omitted = self._keep(path, info)
            change["after"] = {"digest": digest, "mode": mode, "omitted": omitted}
        return change

    def _keep(self, path: str, info: os.stat_result) -> Tuple[str, str]:
        """Keep the file's content if that is allowed. Return its digest, and else why not."""
        omitted = self.contents.why_not_read(path, info.st_size)
        if omitted:
            return versions.stamp_of(info), omitted
        try:
            data = versions.read(f"{self.root}/{path}", info)
        except OSError:
            return versions.stamp_of(info), contents.UNREADABLE
        blob = versions.blob_of(data, self.scan.commits.get("", ""))
        omitted = self.contents.add(blob, data)
        # A short password could be guessed from its file's hash.
        return versions.stamp_of(info) if omitted == contents.SECRET else blob, omitted

    def _add_committed_contents(self) -> None:
        """Keep what the changed files held before, so that they compare without the repository."""
        by_repository: Dict[Git, Dict[str, Message]] = {}
        for path, change in self.files.items():
            if change["before"]:
                by_repository.setdefault(self.scan.tracked[path].git, {})[path] = change["before"]
        for git, committed in by_repository.items():
            self.contents.add_committed(git, committed)

    def _left(self) -> List[str]:
        """Return what the snapshot does not cover, without logs. Folders come first."""
        paths = {
            path
            for path in [*self.scan.skipped, *self.outputs]
            if not (_LOG_NAME.fullmatch(path) or is_never_code(path) or path in self.files)
        }
        return sorted(paths, key=lambda x: (x.rstrip("/").count("/"), x))[:MAX_LEFT_OUT]
