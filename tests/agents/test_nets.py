"""Our net in torch, and as an ONNX file."""

import numpy as np
import onnxruntime
import pytest
import torch
from helpers import ROOT, random_states

from gobblers.agents.features import FEATURES, write_features
from gobblers.agents.network import Features, Net
from gobblers.env import observe


def test_the_kernels_features_are_the_torch_nets():
    batch = random_states(500)
    written = np.empty((500, FEATURES), np.uint8)
    for state, row in zip(batch, written, strict=True):
        write_features(state, row)
    assert (Features()(torch.tensor(observe(batch))).numpy() == written).all()


def test_every_tensor_that_the_net_uses_moves_with_it(checkpoint):
    devices = set()

    class Watch(torch.overrides.TorchFunctionMode):
        def __torch_function__(self, function, types, args=(), kwargs=None):
            given = torch.utils._pytree.tree_leaves((args, kwargs))
            devices.update(item.device.type for item in given if isinstance(item, torch.Tensor))
            return function(*args, **kwargs or {})

    net = Net(checkpoint).to("meta")
    with Watch():
        logits, values = net(torch.zeros(3, 61, device="meta"))
    assert devices == {"meta"}
    assert logits.shape == (3, 108)
    assert values.shape == (3,)


@pytest.mark.extended
def test_onnx_runtime_matches_torch_at_any_batch_size(checkpoint, torch_outputs, cli, tmp_path):
    checkpoint.save(tmp_path / "net.safetensors")
    assert cli("export", tmp_path / "net.safetensors", "--onnx", tmp_path / "net.onnx").code == 0
    assert str(ROOT).encode() not in (tmp_path / "net.onnx").read_bytes()
    session = onnxruntime.InferenceSession(tmp_path / "net.onnx")
    for size in (1, 37):
        batch = random_states(size)
        outputs = session.run(["logits", "values"], {"observations": observe(batch)})
        for got, wanted in zip(outputs, torch_outputs(checkpoint, batch), strict=True):
            np.testing.assert_allclose(got, wanted, atol=1e-3)
