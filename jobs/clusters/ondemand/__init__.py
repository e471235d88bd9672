"""Turns Open OnDemand's clusters.d into a configuration."""
