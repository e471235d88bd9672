"""Reads an app's files as data: its directory, its ERB and its YAML."""
