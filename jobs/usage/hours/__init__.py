"""Adds up the core and GPU hours that a user may see, for the reports and the API."""
