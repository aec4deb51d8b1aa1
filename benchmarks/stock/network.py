"""The network that every flow tunes."""

from pathlib import Path

import onnx
from onnx.utils import Extractor

from orchestrator.models.network import Network


def write_network(path: Path) -> None:
    """Three convolutions at 112 x 112, of which the second holds most of the work."""
    net = Network(resolution=112, seed=0)
    x = net.conv(net.image, 32, 3, 2, activation="relu6")
    x = net.conv(x, 64, 3, 2, activation="relu6")
    x = net.conv(x, 64, 1, activation="relu6")
    # Stock gives every task a round, so a classifier's would double its random warm-up.
    classifier = onnx.shape_inference.infer_shapes(net.classify(x, classes=10))
    onnx.save(Extractor(classifier).extract_model([net.image.name], [x.name]), path)
