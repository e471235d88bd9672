"""The configuration file, and the registry of the clusters that it describes."""
