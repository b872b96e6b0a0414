"""The compiled elastic-net solver. `engine` sets a problem up, and `path` drives the other kernels."""
