"""A site's SSH client. It runs in the portal's process, since a site has a login for each user.

- `link` connects to a server, whose key `known_hosts` checks, and `authentication` logs in.
- `channel` runs one command there, and `connection` adapts paramiko to being shared for hours.
"""
