"""Code that reads ~/.ssh/config and known_hosts files by running OpenSSH's own tools."""
