"""Files: the browser, editor and transfers for a whole cluster, and for a job's directory."""
