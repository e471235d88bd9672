"""What a logged-in connection offers, whichever SSH client has made it.

- `base` defines a `Link`, and the `Channel` on which it runs one command.
- `socket_channel` is a channel whose streams are local sockets.
- `relay_link` runs many channels in one session, for servers that allow only a few.
"""
