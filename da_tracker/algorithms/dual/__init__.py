"""`fast`, `balanced` and `accurate`. Start at target.py."""
