"""The ways to log in to an SSH server.

- `base` defines a `Login`.
- `personal` runs the person's own `ssh`.
- `certificates` logs in as any user of a site, with a certificate that the portal signs.
- `passwords` verifies a user's password, for signing in to a site.
"""
