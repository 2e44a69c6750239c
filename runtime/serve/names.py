"""What a server and its clients have to agree on."""

import os
from pathlib import Path

KEY_VARIABLE = "VOXKILN_API_KEY"
SPEECH_ROUTE = "/v1/audio/speech"
SOCKET_ROUTE, CAPTIONED_ROUTE = f"{SPEECH_ROUTE}/stream", "/dev/captioned_speech"


def api_key() -> str | None:
    """The key comes from the environment, since every user of a machine can read a command line."""
    return os.environ.get(KEY_VARIABLE, "").strip() or None


def model_name(place: str) -> str:
    """`out/demo` and `out/demo/bundle` are both served as `demo`, and `owner/voice@v2` as `voice`."""
    path = Path(place).expanduser()
    if not path.exists():
        path = Path(place.partition("@")[0])
    # Not `resolve`: a link's own name is the one that the user chose.
    path = Path(os.path.normpath(path.absolute()))
    return path.parent.name if path.name == "bundle" else path.name.removesuffix(".onnx")
