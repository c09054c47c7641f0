"""Type aliases, argument checks and other small tools that every layer uses."""
