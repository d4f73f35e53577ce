"""`torch.onnx.export` with a free batch size, and a check with ONNX Runtime.

python torch_export.py MODEL OUT
"""

import sys

import numpy as np
import onnxruntime
import torch
from stock_network import Network

model, path = Network(sys.argv[1], "cpu").model, f"{sys.argv[2]}/model.onnx"
network, images = model.predictor.to(memory_format=torch.contiguous_format), torch.rand(2, 3, model.size, model.size)
with torch.no_grad():
    batch = torch.export.Dim("n", max=4096)
    torch.onnx.export(network, (images,), path, input_names=["image"], dynamic_shapes=({0: batch},), dynamo=True)
    (output,) = onnxruntime.InferenceSession(path).run(None, {"image": images.numpy()})
    np.testing.assert_allclose(output, network(images).numpy(), rtol=1e-2, atol=1e-3)
