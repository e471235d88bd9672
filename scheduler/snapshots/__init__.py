"""Records the code in a job's directory, reads it from commits, and restores it elsewhere.

`model` has the values, and `client` runs the programs of `remote/` on the login node.
"""
