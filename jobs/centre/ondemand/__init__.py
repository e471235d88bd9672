"""Imports the look, links, messages and terms of Open OnDemand's dashboard."""
