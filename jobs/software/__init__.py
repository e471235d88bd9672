"""Software: the modules and environments that each user has on each cluster, and their picker.

- `catalog` returns what was last found, and requests a new search when that is old.
- `search_worker` searches the cluster as the user, and stores what it finds.
- `module_search` picks the modules that match what a user types.
- `trial_cache` lets the checks of a script ask the module system, but not too often.
"""
