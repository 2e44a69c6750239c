"""A family's split float graphs on their way to a back end. They run on the CPU, and are made for no target."""

from voxkiln.runtime.backends import Descriptor

DESCRIPTOR = Descriptor(())
