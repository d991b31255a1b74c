"""Other libraries' trees, in and out."""
