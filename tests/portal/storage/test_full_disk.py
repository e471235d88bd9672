"""The space that a personal portal reserves for deleting on a full disk."""

import threading

from portal.storage import full_disk
from tests.support.system.file_systems import fill, small_disk


def test_released_space_is_left_to_the_deletion(tmp_path, settings):
    """Recovery tests for space every few seconds, and here without a pause."""
    settings.SITE, settings.DATA_DIR = False, tmp_path
    has_ended = threading.Event()

    def recover():
        while not has_ended.is_set():
            full_disk.keep_reserve()

    with small_disk(tmp_path, 12):
        full_disk.keep_reserve()
        fill(tmp_path / "filler")
        recovery = threading.Thread(target=recover)
        recovery.start()
        try:
            with full_disk.space_for_deletion():
                for _ in range(2000):
                    (tmp_path / "record").write_bytes(bytes(full_disk.STEP_BYTES // 2))
        finally:
            has_ended.set()
            recovery.join()

        (tmp_path / "filler").unlink()
        full_disk.keep_reserve()
        assert (tmp_path / "reserve").stat().st_size == full_disk.RESERVE_BYTES
