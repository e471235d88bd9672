"""Takes samples of each cluster, stores them, compacts them as they age, and reads them back."""
