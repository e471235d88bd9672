"""The files of a job: making and copying its directory, transfers, and cleaning up after them."""
