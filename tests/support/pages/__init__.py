"""Ways to use pages without a browser."""
