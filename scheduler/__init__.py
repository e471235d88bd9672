"""The scheduler core: plain typed Python that knows neither Django nor Celery."""
