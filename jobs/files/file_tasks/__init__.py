"""Copying, moving, deleting and archiving, which go on in the background."""
