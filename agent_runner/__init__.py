"""What is pushed to each host. Standard library only, Python 3.8+, and nothing from `fleet`."""
