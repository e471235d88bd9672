"""The relay, through which the portal reaches a user's terminals and apps on a cluster.

The relay is a command that the portal runs as the user. It carries any number of streams over its
standard input and output, so it needs one SSH channel, and neither a pty nor forwarding from sshd.

- `client` is the portal's end of a relay, `launch` starts the other end, and `messages` reads its
  answers.
- `remote` is the code that runs on the login node.
"""
