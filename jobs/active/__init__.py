"""Active Jobs: a mirror of every queue, and what users do with its entries."""
