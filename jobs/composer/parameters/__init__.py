"""The parameters of a template's form: their declarations, their values and the script's block.

Nothing in this package uses the database or a cluster.
"""
