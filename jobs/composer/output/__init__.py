"""The output of jobs: finding which logs belong to a run, and keeping them when it is run again."""
