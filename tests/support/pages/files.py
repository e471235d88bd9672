"""Uses Files without a browser, on the `jobdeck` fixture or as a member of a site."""

import base64
import json
from urllib.parse import urlencode

TUS = {"Tus-Resumable": "1.0.0"}


def contents(folder):
    """Each name below the folder, with a file's bytes, a link's target, or None for a directory."""

    def content(path):
        if path.is_symlink():
            return str(path.readlink())
        return path.read_bytes() if path.is_file() else None

    return {str(path.relative_to(folder)): content(path) for path in folder.rglob("*")}


def make(folder, files):
    """The reverse of `contents`."""
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        if content is None:
            (folder / name).mkdir(exist_ok=True)
        elif isinstance(content, str):
            (folder / name).symlink_to(content)
        else:
            (folder / name).write_bytes(content)
    return folder


def batch_of(files):
    listed = json.dumps([[name, len(content)] for name, content in files.items()])
    return b"".join([listed.encode(), b"\n", *files.values()])


def tus_metadata(**values):
    return ",".join(f"{key} {base64.b64encode(x.encode()).decode()}" for key, x in values.items())


class Files:
    def __init__(self, portal, cluster="local"):
        self.portal, self.cluster = portal, cluster

    def address(self, path, route="", **query):
        return f"/files/{self.cluster}/{route}?{urlencode({'path': path, **query})}"

    def read(self, path, route="", **query):
        return self.portal.read(self.address(path, route, **query))

    def start(self, action, *paths, **details):
        order = {"action": action, "paths": list(map(str, paths))}
        order |= {name: x if isinstance(x, bool) else str(x) for name, x in details.items()}
        return self.portal.call("POST", f"clusters/{self.cluster}/file-tasks", order)

    def show(self, task):
        return self.portal.call("GET", f"file-tasks/{task['id']}")

    def run(self, action, *paths, **details):
        """Return the task as it has ended."""
        task = self.start(action, *paths, **details)
        self.portal.work()
        return self.show(task)

    def done(self, action, *paths, **details):
        task = self.run(action, *paths, **details)
        assert task["state"] == "done", task
        return task

    def begin_upload(self, path, length, **metadata):
        headers = {
            "Upload-Length": length,
            "Upload-Metadata": tus_metadata(path=str(path), **metadata),
        }
        route = f"/api/v1/clusters/{self.cluster}/uploads"
        return self.portal.api.generic(
            "POST", route, headers=TUS | {k: str(v) for k, v in headers.items()}
        )

    def patch(self, address, offset, data, **options):
        headers = TUS | {"Upload-Offset": str(offset)}
        return self.portal.api.patch(
            address, data, "application/offset+octet-stream", headers=headers, **options
        )

    def offset(self, address):
        return int(self.portal.api.head(address, headers=TUS).headers["Upload-Offset"])


def outcomes(task):
    return {line["name"]: line["outcome"] for line in task["report"]}
