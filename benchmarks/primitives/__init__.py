"""Single collectives, each timed as a dependent chain."""
