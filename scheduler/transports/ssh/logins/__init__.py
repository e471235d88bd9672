"""The ways to log in to an SSH server.

- `base` defines a `Login`, and the prompts that it may show to a person.
- `personal` logs in as `ssh` would, with the keys that `identities` finds.
- `certificates` logs in as any user of a site, with a certificate that the portal signs.
- `passwords` verifies a user's password, for signing in to a site.
- `authentication` has the steps of SSH authentication, which all three use.
"""
