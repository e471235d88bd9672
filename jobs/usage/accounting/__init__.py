"""Keeps daily totals from the scheduler's accounting, and who leads each account."""
