"""The dialogs that choose which jobs a job starts after, and that submit such jobs."""
