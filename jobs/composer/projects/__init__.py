"""Projects, which group a user's jobs, with the core-hours and the disk space of each."""
