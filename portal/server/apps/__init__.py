"""Answers the requests to the apps' hosts, and lets only a session's owner through to its app."""
