"""A save over SSH that goes on after the portal has given it up."""

import os
import subprocess

import pytest

from scheduler.transports import file_scripts
from scheduler.transports.ssh.remote_files import scripts


@pytest.mark.parametrize(("is_awaited", "content"), [(True, "late"), (False, "newer")])
def test_save_replaces_the_file_only_while_it_is_awaited(tmp_path, is_awaited, content):
    (file := tmp_path / "job.sh").write_text("newer")
    script = scripts.write(str(file), str(tmp_path / "draft"), 0o666, 0o022, "END")
    reading, writing = os.pipe()
    with open(reading) as channel, open(writing) as output:
        if not is_awaited:
            channel.close()
        subprocess.run(
            ["bash", "-c", file_scripts.PRELUDE + script], input=b"lateEND", stdout=output
        )

    assert {each.name: each.read_text() for each in tmp_path.iterdir()} == {"job.sh": content}
