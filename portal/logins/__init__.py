"""A personal portal's login nodes: adding, editing, signing in to, testing and removing them."""
