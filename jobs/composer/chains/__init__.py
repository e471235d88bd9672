"""Jobs that start after other jobs: the conditions, and the dependencies that they become."""
