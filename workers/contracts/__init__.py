"""The data that crosses a boundary between the bot and its workers."""
