"""Plain descriptions of types, targets and thread groups, which need no compiler."""
