"""One module per shipped suite, or per family of suites."""
