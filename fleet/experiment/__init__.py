"""One change, run against its baseline and decided, with the record of it."""
