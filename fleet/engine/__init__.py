"""Plans, turns, waves and resume."""
