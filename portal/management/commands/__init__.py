"""Django management commands, one in each module."""
