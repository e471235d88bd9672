"""The lists of Active Jobs and History: their columns, filters, counts, pages and CSV files."""
