"""The web server, which gives HTTP requests to Django and WebSockets to their handlers."""
