"""Where results go: `out=`, the terminal and the hub."""
