"""An emulated GPU: what the driver does, for host code that knows nothing of the emulator."""
