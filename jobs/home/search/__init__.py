"""What the search box finds, with a module for each kind of result."""
