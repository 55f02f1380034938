"""What one thread does with its own items."""
