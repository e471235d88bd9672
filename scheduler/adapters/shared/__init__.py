"""The code that all adapters share, most of it driven by tables that each adapter supplies."""
