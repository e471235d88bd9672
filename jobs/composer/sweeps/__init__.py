"""Parameter sweeps: the table of their tasks, what each task wrote, and the results to download."""
