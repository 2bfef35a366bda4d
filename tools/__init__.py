"""Scripts that write the shipped suites. They are not part of the wheel."""
