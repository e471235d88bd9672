"""The drawing of jobs that wait for each other, which shows both chains and DAGs."""
