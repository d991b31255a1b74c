"""Turn arrays and data frames into numeric tables, and labels and weights into vectors."""
