"""Files: reading text and tables, writing whole or not at all, and every stored format."""
