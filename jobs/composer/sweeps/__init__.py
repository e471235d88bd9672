"""The table of the tasks of a sweep or any array: what each wrote, its plot and its downloads."""
