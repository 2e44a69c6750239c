"""ONNX Runtime's WebGPU plugin, on the machine's adapter or on a software one."""

import os
from collections.abc import Collection, Mapping
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime
from onnx import TensorProto, helper

from voxkiln.runtime.errors import ModelFault, TargetUnavailable
from voxkiln.runtime.storage import cache_folder
from voxkiln.runtime.targets import version_for_target
from voxkiln.runtime.targets._graph_facts import GraphFacts
from voxkiln.runtime.targets._onnxruntime import OnnxRuntimeTarget, Session, explained
from voxkiln.runtime.targets._vulkan import vulkan_devices

PROVIDER = "WebGpuExecutionProvider"
# Where Mesa's and NVIDIA's drivers keep compiled shaders, which is otherwise the home folder.
SHADER_CACHES = ("MESA_SHADER_CACHE_DIR", "__GL_SHADER_DISK_CACHE_PATH")
SOFTWARE_CURE = "Without a GPU, install conda-forge's mesa-lavapipe and set VK_ICD_FILENAMES to its lvp_icd JSON file."


@cache
def _devices() -> list[Any]:
    """A process can register the plugin only once."""
    import onnxruntime_ep_webgpu as plugin

    # Without this the plugin lists no device on a machine that has no GPU. `describe` says which kind ran.
    os.environ.setdefault("ORT_WEBGPU_EP_ALLOW_SOFTWARE_ADAPTER", "1")
    for variable in SHADER_CACHES:
        os.environ.setdefault(variable, str(cache_folder() / "shaders"))
    onnxruntime.set_default_logger_severity(3)
    onnxruntime.register_execution_provider_library("webgpu", plugin.get_library_path())
    return [device for device in onnxruntime.get_ep_devices() if device.ep_name == PROVIDER]


class DeviceSession(Session):
    def run_resident(self, inputs: Mapping[str, Any], fetch: Collection[str]) -> dict[str, Any]:
        with explained(f"run {self._label}"):
            binding = self.session.io_binding()
            for name, value in inputs.items():
                if isinstance(value, np.ndarray):
                    binding.bind_cpu_input(name, np.ascontiguousarray(value))
                else:
                    binding.bind_ortvalue_input(name, value)
            for name in self._outputs:
                binding.bind_output(name, "cpu" if name in fetch else "webgpu")
            self.session.run_with_iobinding(binding)
            values = zip(self._outputs, binding.get_outputs(), strict=True)
            return {name: value.numpy() if name in fetch else value for name, value in values}


class WebGpu(OnnxRuntimeTarget):
    # The plugin is chosen by device, in the session's options.
    providers = ()

    def __init__(self) -> None:
        self._version = version_for_target("webgpu", "onnxruntime-ep-webgpu")
        if not _devices() or not self._can_add(TensorProto.FLOAT):
            raise TargetUnavailable(f"Target webgpu found no adapter. {SOFTWARE_CURE}")
        self._has_fp16 = self._can_add(TensorProto.FLOAT16)

    def session_options(self) -> onnxruntime.SessionOptions:
        options = super().session_options()
        # Unless it is given a mode, the plugin turns WebGPU's validation off, and an invalid dispatch goes unnoticed.
        options.add_provider_for_devices(_devices()[:1], {"validationMode": "basic"})
        options.add_session_config_entry("session.record_ep_graph_assignment_info", "1")
        return options

    def open(self, model: Path | bytes, options: onnxruntime.SessionOptions | None = None) -> Session:
        facts = GraphFacts.read(model)
        if facts.uses_fp16 and not self._has_fp16:
            raise TargetUnavailable(f"{facts.label} is fp16, and this adapter lacks shader-f16. Use precision=fp32.")
        session = super().open(model, options).session
        parts = [part for part in session.get_provider_graph_assignment_info() if part.ep_name != PROVIDER]
        facts.require_on_device((node.op_type, node.name) for part in parts for node in part.get_nodes())
        return DeviceSession(session, facts.label)

    @property
    def has_fp16_hardware(self) -> bool:
        return self._has_fp16 and not self._is_software

    @property
    def _is_software(self) -> bool:
        return bool(_devices()[0].device.type == onnxruntime.OrtHardwareDeviceType.CPU)

    def describe(self) -> str:
        device, software = _devices()[0].device, self._is_software
        adapter = " or ".join(vulkan_devices()) or device.metadata.get("Description") or device.vendor
        return (
            f"ONNX Runtime {onnxruntime.__version__} with WebGPU plugin {self._version} on {adapter}"
            f"{', a software adapter' if software else ''}, {'with' if self._has_fp16 else 'without'} shader-f16"
        )

    def _can_add(self, element: int) -> bool:
        """The plugin lists a device even when no adapter answers, so only a run tells."""
        x, y = (helper.make_tensor_value_info(name, element, [4]) for name in "xy")
        graph = helper.make_graph([helper.make_node("Add", ["x", "x"], ["y"])], "trial", [x], [y])
        model = helper.make_model(graph, ir_version=9, opset_imports=[helper.make_opsetid("", 17)])
        ones = np.ones(4, helper.tensor_dtype_to_np_dtype(element))
        try:
            return bool((super().open(model.SerializeToString()).run({"x": ones})["y"] == 2).all())
        except ModelFault:
            return False


TARGET = WebGpu
