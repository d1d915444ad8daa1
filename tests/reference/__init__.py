"""Independent statements of the package's models, and ways to compare with them."""
