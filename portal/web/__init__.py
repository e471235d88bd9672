"""The web server, and what is done for every request: middleware, errors and monitoring."""
