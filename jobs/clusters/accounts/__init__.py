"""Checks that a site's user still has the same Unix account, and may still log in."""
