"""What is done for every request: middleware, errors and monitoring."""
