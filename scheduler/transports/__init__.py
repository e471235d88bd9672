"""Ways to run commands and reach files, on this machine or another. They know no scheduler.

- `base` and `files` define what every transport provides.
- `local` and the other `local_` modules are the transport for this machine, and `ssh` for another.
- `command_script`, `file_scripts` and `write_in_place` build the bash that both transports run.
- `relays` keeps one relay for each transport and login node, and finds the way to a node.
- `permissions` describes a file's mode and ACL.
"""
