"""Applies a control, such as stop or hold, to jobs in a queue.

A user chooses jobs (`selection`, `typed_ids`), sees which would be affected (`preview`) and
confirms (`preview_tokens`). The request is stored (`operations`), and a worker checks the ids
(`id_check`) and sends the command (`operation_worker`). `operation_reports` says how it went.
"""
