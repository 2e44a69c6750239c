"""A back end lowers float graphs for one kind of hardware. None knows a family."""
