"""What jobs, nodes and clusters use: sampling, storage, graphs and reports."""
