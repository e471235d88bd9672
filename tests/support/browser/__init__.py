"""Chromium, and the checks that browser tests share."""
