"""Runs an app, such as Jupyter, in a job, and reaches it there without opening it to others.

`remote` is the app host, which runs on the compute node. The other modules are the portal's side.
"""
