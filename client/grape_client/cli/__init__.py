"""The commands that use a server or a database through the client."""
