"""Peak memory under a limit, measured from outside the process."""
