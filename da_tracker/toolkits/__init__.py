"""Adapters for other toolkits. They convert formats and hold no tracking logic."""
