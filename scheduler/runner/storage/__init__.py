"""The built-in queue's state directory: its SQLite file, heartbeat and running jobs' files."""
