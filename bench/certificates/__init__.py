"""Whether the bounds on the error hold, and how tight they are."""
