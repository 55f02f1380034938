"""The collectives, written against the emitter alone."""
