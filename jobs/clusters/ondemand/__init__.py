"""Converts Open OnDemand's clusters.d directory into a Jobdeck configuration file."""
