"""The books over HTTP and MCP: an OpenAI-compatible API, tools for agents, and a page."""
