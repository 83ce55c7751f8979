"""What the algorithms are built from. Parts take arrays and plain values, never a tracker."""
