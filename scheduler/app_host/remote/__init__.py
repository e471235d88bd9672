"""The app host, which starts an app on a compute node and guards the way to it.

It is copied into each session's directory, so it may use only the standard library of Python 3.6.
A host outlives the release that started it. So every later release must still understand its
`handshake` and its `status_file`.
"""
