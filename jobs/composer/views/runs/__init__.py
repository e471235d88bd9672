"""What a job's page shows of its runs: their history, output, usage and array tasks."""
