"""Record models, the run folder and its manifest."""
