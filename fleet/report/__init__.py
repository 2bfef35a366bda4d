"""HTML and exports. Reads results and decides nothing."""
