from django.db import models


class DatabaseIdentity(models.Model):
    """The one row says which database it was written in, so that a restored copy is noticed."""

    value = models.TextField(default="")

    def __str__(self) -> str:
        return self.value
