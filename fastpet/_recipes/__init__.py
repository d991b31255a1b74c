"""What is built from the core."""
