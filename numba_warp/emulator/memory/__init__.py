"""The arrays that a kernel addresses, and the checks on each access to them."""
