"""Converts Open OnDemand's Batch Connect apps to templates, without running any of their code.

`importing` finds the apps and writes the templates, and `conversion` makes the files of one. None
of this needs Django's settings.
"""
