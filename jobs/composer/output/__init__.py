"""What a run has written: which logs are its own, and how they outlast the next run."""
