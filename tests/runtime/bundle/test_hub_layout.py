"""Bundles as the hub's cache holds them. tests/acceptance/test_install.py repeats this on older ONNX Runtimes."""

import numpy as np
import onnx
import pytest

from tests.support import as_in_the_hub_cache
from tests.support import omnivoice as omnivoice_support
from voxkiln.runtime import InputError, load, verify
from voxkiln.runtime.targets.cpu import Cpu


def test_external_weights_open_through_links_into_separate_folders(tmp_path):
    bundle = omnivoice_support.bundle()
    snapshot = as_in_the_hub_cache(bundle, tmp_path)
    takes = []
    for folder in (bundle, snapshot):
        with load(folder) as speaker:
            takes.append(speaker.speak("Go on.", seed=1, steps=2).samples)
    assert np.array_equal(*takes)
    assert not [check for check in verify(snapshot, "cpu").checks if check.status == "failed"]


def test_linked_weights_do_not_open_the_way_out_of_a_folder(tmp_path):
    snapshot = as_in_the_hub_cache(omnivoice_support.bundle(), tmp_path)
    weights = next(snapshot.rglob("*.onnx_data*"))
    graph = weights.with_suffix(".onnx")
    model = onnx.load(graph, load_external_data=False)
    next(tensor for tensor in model.graph.initializer if tensor.external_data).external_data[0].value = "../other"
    graph.write_bytes(model.SerializeToString())
    with pytest.raises(InputError, match="outside its folder"):
        Cpu().open(graph)
