"""Streams, distilled models and the checks of new rows."""
