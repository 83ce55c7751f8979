"""One file per algorithm, with its config. They never import each other."""
