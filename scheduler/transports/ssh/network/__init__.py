"""Encrypted connections to a server and to the jump hosts before it, prior to any login."""
