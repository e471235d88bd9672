"""In use: the admins' list of running apps and open terminals, from which they end idle ones."""
