"""Reports on a cluster: whether it can be reached, how old its data is, and what is free."""
