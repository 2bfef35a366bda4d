"""Reading and freezing suite files."""
