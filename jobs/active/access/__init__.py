"""Decides whose jobs a user may see and control, and which work groups the user is in."""
