"""Speech for text that arrives in pieces, over a WebSocket or over Home Assistant's Wyoming protocol."""
