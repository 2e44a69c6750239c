"""What the tests of WebGPU's limits and of onnxruntime-web share."""

import json
from contextlib import closing
from pathlib import Path

import numpy as np
import onnxruntime

from tests.support import unavailable
from voxkiln.runtime import TargetUnavailable
from voxkiln.runtime.targets import target_class
from voxkiln.runtime.targets.cpu import Cpu

BACKENDS = ("native", "jsep")
# ONNX Runtime's names for the types, in its profiles.
_BYTES = {"bool": 1, "float16": 2, "float": 4, "int32": 4, "int64": 8}


def started(name):
    try:
        return closing(target_class(name)())
    except TargetUnavailable as error:
        return unavailable(f"{error} The scripts in .ci/setup/ provide it.")


def largest_activation(path, inputs_of, length, folder):
    """The node with the largest output at this length, and that output's bytes.

    The graph runs on the CPU at three short lengths. No size grows faster than the square of the length, so a parabola
    through the three gives each size exactly.
    """
    options = Cpu().session_options()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.enable_profiling, options.profile_file_prefix = True, str(folder / "profile")
    graph, lengths, sizes = Cpu().open(path, options), (8, 16, 24), {}
    for short in lengths:
        graph.run(inputs_of(short))
    with Path(graph.session.end_profiling()).open() as profile:
        for event in json.load(profile):
            if outputs := event.get("args", {}).get("output_type_shape"):
                size = max(_BYTES[kind] * np.prod(shape) for output in outputs for kind, shape in output.items())
                sizes.setdefault(event["name"], []).append(size)
    at_length = {name: round(np.polyval(np.polyfit(lengths, seen, 2), length)) for name, seen in sizes.items()}
    return max(at_length.items(), key=lambda item: item[1])
