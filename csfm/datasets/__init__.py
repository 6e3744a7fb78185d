"""From the cells of a file to X and y. Private to the command line."""
