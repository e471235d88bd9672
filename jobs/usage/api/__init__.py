"""The API's routes for what a job has used over time, and for core and GPU hours."""

from jobs.usage.api import job_usage, usage_report

routers = [job_usage.router, usage_report.router]
