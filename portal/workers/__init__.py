"""Celery: its queues and schedule, the periodic tasks, and recovery."""
