"""The tasks of an array job: their attempts in each run, and the job's state that follows."""
