"""REST, WebSocket and the operator's console."""
