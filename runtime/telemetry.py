"""Importing this switches off the telemetry of ONNX Runtime and of the hub client, unless the user has chosen.

Both read the environment as they are imported, and child processes inherit it.
"""

import os
import sys

if "ORT_DISABLE_TELEMETRY" not in os.environ:
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    # If ONNX Runtime is already imported, its uploader is running, but its events can still be switched off.
    if onnxruntime := sys.modules.get("onnxruntime"):
        onnxruntime.disable_telemetry_events()

if "HF_HUB_DISABLE_TELEMETRY" not in os.environ:
    os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"
    if hub_settings := sys.modules.get("huggingface_hub.constants"):
        vars(hub_settings)["HF_HUB_DISABLE_TELEMETRY"] = True
