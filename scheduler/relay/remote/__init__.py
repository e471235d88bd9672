"""The code that runs on a login node. The portal sends it there, so nothing is installed.

It may use only the standard library of Python 3.6, which is what Red Hat Enterprise Linux 8 has.

- `server` is the relay's main program. `dialling` connects to a port, and `commands` runs commands.
- `pty_host` is the process that keeps one terminal alive. It runs a `shell` in a new
  `environment`, keeps its `scrollback`, and connects `viewers` to its `keyboard`, at a socket in
  its `socket_directory`.
- `multiplexer`, `frames`, `kernel_buffers` and `event_loop` carry the streams. The portal's end
  uses them too.
"""
