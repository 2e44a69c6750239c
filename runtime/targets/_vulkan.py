"""The names of this machine's Vulkan devices, since the WebGPU plugin does not say which adapter it got."""

import ctypes
import struct

# VkPhysicalDeviceProperties is five 32-bit fields, the name, and limits that are of no interest here.
_PROPERTIES_BYTES, _NAME_OFFSET = 2048, 20
# A VkInstanceCreateInfo that asks for nothing: its type tag, then zeros.
_PLAIN_INSTANCE = struct.pack("=i60x", 1)


def vulkan_devices() -> list[str]:
    """Empty where there is no Linux Vulkan loader or no driver."""
    try:
        loader = ctypes.CDLL("libvulkan.so.1")
    except OSError:
        return []
    instance = ctypes.c_void_p()
    if loader.vkCreateInstance(ctypes.create_string_buffer(_PLAIN_INSTANCE), None, ctypes.byref(instance)) != 0:
        return []
    devices = (ctypes.c_void_p * 16)()
    count = ctypes.c_uint32(len(devices))
    listed = loader.vkEnumeratePhysicalDevices(instance, ctypes.byref(count), devices) >= 0
    names = []
    for device in devices[: count.value if listed else 0]:
        properties = ctypes.create_string_buffer(_PROPERTIES_BYTES)
        loader.vkGetPhysicalDeviceProperties(ctypes.c_void_p(device), properties)
        names.append(properties.raw[_NAME_OFFSET:].partition(b"\0")[0].decode(errors="replace"))
    loader.vkDestroyInstance(instance, None)
    return names
