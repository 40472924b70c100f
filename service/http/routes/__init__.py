"""The HTTP routes. Each passes its request to a use case."""
