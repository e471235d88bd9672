"""A pytest plugin that gives Python's frames one large block of memory to share.

CPython keeps frames in blocks of 16 kB, and returns a block to the kernel as soon as it is empty.
Code that calls back and forth across the end of a block therefore pays for two system calls and a
page fault each time, which happens thousands of times in a test that uses Django.
"""

import sys

import pytest

# Blocks come in powers of two, so the one for this frame has nearly as many slots to spare.
SLOTS = 2**17 + 1


def with_room_for_frames(function, **keywords):
    return function(**keywords)


with_room_for_frames.__code__ = with_room_for_frames.__code__.replace(co_stacksize=SLOTS)


@pytest.hookimpl(tryfirst=True)
def pytest_cmdline_main(config):
    others = config.pluginmanager.subset_hook_caller("pytest_cmdline_main", [sys.modules[__name__]])
    return with_room_for_frames(others, config=config)
