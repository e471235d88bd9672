"""The built-in queue's optional capabilities, such as a job's details."""
