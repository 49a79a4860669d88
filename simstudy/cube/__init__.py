"""The cube: its schema, and writing, growing and opening it."""
