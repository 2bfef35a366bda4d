"""A small real model, served on loopback, so that fleet can be tried with no cluster, server or key."""
