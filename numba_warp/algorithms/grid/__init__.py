"""Across all the blocks of a launch."""
