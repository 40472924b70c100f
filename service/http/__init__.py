"""The HTTP interfaces: the routes, MCP and the dashboard, behind shared middleware."""
