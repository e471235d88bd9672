"""Learns a run's legs and child jobs from its marker, the private folder in which its job writes.

After each poll, `following` updates the child jobs and works out which markers have news. A worker
then reads each of those as its owner, in `reading`.
"""
