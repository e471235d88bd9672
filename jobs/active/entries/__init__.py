"""Reads, writes, counts and identifies queue entries, for the other packages of this app."""
