"""My Jobs: jobs, their runs, their files and their templates."""
