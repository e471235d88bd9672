"""The API's route for what a job has used over time."""

from jobs.usage.api import job_usage

routers = [job_usage.router]
