"""The MCP server, through which an assistant uses the store."""
