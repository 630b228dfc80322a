"""Exports a small network from MXNet, with an input and its output.

Usage: mxnet_network.py FOLDER
"""

import sys
from pathlib import Path

import mxnet as mx
import numpy as np
from mxnet.gluon import nn


def main() -> None:
    folder = Path(sys.argv[1])
    mx.random.seed(0)
    network = nn.HybridSequential(prefix="net_")
    with network.name_scope():
        network.add(nn.Conv2D(4, 3), nn.BatchNorm(), nn.Activation("relu"), nn.Dense(5))
    network.initialize()
    network.hybridize()
    images = mx.nd.random.normal(shape=(2, 3, 6, 6))
    network(images)
    for parameter in network.collect_params().values():
        parameter.set_data(mx.nd.random.uniform(0.1, 1, shape=parameter.shape))
    scores = network(images).asnumpy()
    network.export(str(folder / "net"))
    np.savez(folder / "net-run.npz", images=images.asnumpy(), scores=scores)


if __name__ == "__main__":
    main()
