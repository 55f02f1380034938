"""Across the blocks of a cluster."""
