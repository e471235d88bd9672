"""What made a run's results: its code, options and values, and the files that it produced.

`code_records` and `produced_files` make the records. `comparison` sets two runs side by side, with
`code_changes` and `line_diffs`.
"""
