"""From cells to bytes."""
