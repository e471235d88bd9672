"""File operations on another machine, and the bash scripts that carry them out there."""
