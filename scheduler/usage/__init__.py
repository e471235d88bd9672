"""Measuring what nodes and jobs use."""
