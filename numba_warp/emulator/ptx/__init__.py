"""Reads PTX, and works out what can be known of it before it runs."""
