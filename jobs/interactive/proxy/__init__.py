"""Carries HTTP and WebSockets between a browser and a session's app.

`portal/server/app_requests.py` decides who may pass, and then calls this package.
"""
