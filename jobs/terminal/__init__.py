"""Terminal: shells on login nodes and in jobs, which live on the cluster and outlast the portal.

`scheduler.relay` keeps each shell alive and carries its bytes. This app keeps the list of them.
"""
