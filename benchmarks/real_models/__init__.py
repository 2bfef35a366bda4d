"""A real LiteLLM proxy in front of small real models. Run `python -m benchmarks.real_models --help`."""
