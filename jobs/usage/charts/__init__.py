"""Defines and draws the charts.

To add a chart, edit `job_charts`, `node_charts` or `cluster_charts`, according to the page that is
to show it. `chart` draws any of them. `gauges` and `node_map` draw the rest of a cluster's page.
"""
