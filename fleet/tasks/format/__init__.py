"""Reading Harbor's task format."""
