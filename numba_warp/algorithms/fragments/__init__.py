"""Rows in registers: a thread's own items first, then the warp's and the block's algorithms."""
