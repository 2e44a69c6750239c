"""Static graphs for Axera's AX650, with all that its compiler needs."""
