"""The portal's additions to `manage.py`."""
