"""Code that decides which waiting job starts next, and which machine may start it."""
