"""The study definition in the user's units, and its encoding in the core's coordinates. Imports no torch."""
