"""The files of a job: making and copying its directory, and cleaning up after it."""
