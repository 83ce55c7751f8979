"""`cnn-svm` and `cavt`. Start at target.py."""
