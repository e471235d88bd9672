"""A personal portal's SSH client, which is the user's own `ssh`.

- `config` asks ssh what ~/.ssh/config says about a destination.
- `master` starts an ssh, with `options` of its own, that logs in and then shares its connection.
- `askpass` receives its prompts, and `messages` reads them and its errors.
- `control_socket` runs commands on such a connection, or on one that the user has opened.
"""
