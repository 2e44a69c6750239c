"""Plans of layers for the native kernels, which the runtime can read from a graph."""
