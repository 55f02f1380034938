"""The public device calls: each checks its arguments and hands them to an algorithm."""
