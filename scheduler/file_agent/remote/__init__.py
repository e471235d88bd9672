"""The file agent's own code, which may use only the standard library of Python 3.6.

A file task outlives the release that started it. So every later release must still understand the
files that `task_state` describes.
"""
