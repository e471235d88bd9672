"""The Terminal page, and the dialogs that open, rename and close its tabs."""
