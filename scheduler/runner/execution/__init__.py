"""Code that starts, measures and ends the processes of one job, mostly for its supervisor."""
