"""Errors and probabilities with few labels, beside peers."""
