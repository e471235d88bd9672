"""Unix accounts, file systems and permissions."""
