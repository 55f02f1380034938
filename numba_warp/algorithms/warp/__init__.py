"""Collectives over the lanes of a warp."""
