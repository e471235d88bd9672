"""Code that shares a logged-in connection between threads, and reconnects when it is lost."""
