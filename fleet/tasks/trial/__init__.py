"""Running one trial of a task in a sandbox."""
