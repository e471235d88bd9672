"""The API's routes for clusters."""

from jobs.clusters.api import clusters

routers = [clusters.router]
