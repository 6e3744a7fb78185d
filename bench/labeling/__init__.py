"""People's labels that the labeling loop takes, and whether its guarantees hold."""
