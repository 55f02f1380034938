"""Collectives over several warps, built from those over one."""
