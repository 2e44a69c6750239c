"""The cuda target's settings, against a faked ONNX Runtime. No GPU runs here."""

from types import SimpleNamespace

import onnxruntime

from voxkiln.runtime.targets.cuda import PROVIDER, Cuda


def test_pips_libraries_are_loaded_first_and_no_length_is_searched_for(monkeypatch, capsys):
    calls = []
    session = SimpleNamespace(get_outputs=list, get_providers=lambda: [PROVIDER])
    monkeypatch.setattr(onnxruntime, "get_available_providers", lambda: [PROVIDER])
    monkeypatch.setattr(onnxruntime, "preload_dlls", lambda: calls.append(print("loading")))
    monkeypatch.setattr(onnxruntime, "InferenceSession", lambda *given, **_: calls.append(given[2][0]) or session)
    Cuda().open(b"")
    assert calls == [None, (PROVIDER, {"use_tf32": 0, "cudnn_conv_algo_search": "HEURISTIC"})]
    assert capsys.readouterr().out == ""
