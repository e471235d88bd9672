"""The file browser and editor, for a job's directory and for a user's own template."""
