"""Ways to drive an adapter, against a live scheduler or recorded replies."""
