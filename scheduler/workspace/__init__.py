"""What Jobdeck does with a job's directory, on top of any transport's files."""
