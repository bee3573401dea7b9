"""The stages in order, one module to a command."""
