"""Reading users' files and writing them back with predictions. Private to the command line."""
