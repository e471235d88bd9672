"""Reads and writes the expressions that bsub's -R and -w options take."""
