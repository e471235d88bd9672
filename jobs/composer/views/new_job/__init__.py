"""The ways to make a new job: from a template, from an earlier job and from a directory."""
