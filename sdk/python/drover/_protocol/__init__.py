"""The child's side of the worker protocol."""
