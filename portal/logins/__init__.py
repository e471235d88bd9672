"""A personal portal's login nodes: adding, signing in to, testing and removing them."""
