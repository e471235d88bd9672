"""The model by which the portal notices that its database is a restored copy."""

from django.db import models


class DatabaseIdentity(models.Model):
    """A single row that identifies the database in which it was written.

    In a restored copy, the value no longer matches the database.
    """

    value = models.TextField(default="")

    def __str__(self) -> str:
        return self.value
