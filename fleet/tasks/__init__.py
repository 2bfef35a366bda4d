"""Harbor tasks, their verifiers and trajectories."""
