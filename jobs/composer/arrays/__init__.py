"""A job's tasks over all its runs: their attempts, the job's state, and reruns."""
