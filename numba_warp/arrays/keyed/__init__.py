"""Sums by key on the host: `exact_sums`, `exact_result` and `bincount`."""
