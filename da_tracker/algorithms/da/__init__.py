"""`da`. Start at target.py."""
