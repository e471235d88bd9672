"""Active Jobs and History: the mirror of every queue, and what users do with its entries.

The table's columns are defined in `lists/columns.py`.
"""
