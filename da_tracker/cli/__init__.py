"""The `da-tracker` command."""
