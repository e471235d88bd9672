"""The API's routes for the queue and History: entries, queries about a job, and actions."""

from jobs.active.api import actions, entries, queries

# These must be added to the API after every other app's routers, with the actions' router last,
# because `queue/{cluster}/{id}/{action}` also matches the other routes under an entry.
routers = [entries.router, queries.router, actions.router]
