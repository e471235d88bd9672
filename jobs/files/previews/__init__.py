"""Shows what is in a file without a download. Nothing in a file runs in the portal's origin."""
