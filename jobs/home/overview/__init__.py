"""What the first page shows: work under way, jobs that have ended, and what is free."""
