"""The use cases as MCP tools, for a language model."""
