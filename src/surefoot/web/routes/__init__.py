"""The page's HTTP and WebSocket API."""
