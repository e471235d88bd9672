"""Apps: Jupyter and other web servers and desktops that run as jobs, and open in the browser.

An app is a template, and a session is a job made from it. `scheduler.app_host` runs in that job.
"""
