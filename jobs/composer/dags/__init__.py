"""Jobs whose script is a DAG file: preparing their runs, and following their nodes."""
