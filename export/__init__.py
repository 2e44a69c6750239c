"""One sub-package per family: source weights in, bundle out."""
