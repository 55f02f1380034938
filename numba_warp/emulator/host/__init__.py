"""What the caller sees: launchers, arguments, and a launch from end to end."""
