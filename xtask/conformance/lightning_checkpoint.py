"""Trains a small network with PyTorch Lightning, for the checkpoint that it writes."""

from pathlib import Path
from typing import Any

import pytorch_lightning
import torch


class Network(pytorch_lightning.LightningModule):  # type: ignore[misc]
    def __init__(self, width: int = 8) -> None:
        super().__init__()
        self.save_hyperparameters()
        self.layers = torch.nn.Sequential(
            torch.nn.Linear(4, width),
            torch.nn.BatchNorm1d(width),
            torch.nn.Linear(width, 1),
        )

    def training_step(self, batch: Any) -> Any:
        return self.layers(batch).square().mean()

    def configure_optimizers(self) -> Any:
        return torch.optim.Adam(self.parameters())


def train(folder: Path) -> Network:
    """The network after two steps, which `last.ckpt` in the folder holds."""
    saver = pytorch_lightning.callbacks.ModelCheckpoint(folder, save_last=True)
    trainer = pytorch_lightning.Trainer(
        accelerator="cpu",
        max_epochs=1,
        callbacks=[saver],
        logger=False,
        enable_progress_bar=False,
        enable_model_summary=False,
    )
    network = Network()
    with torch.enable_grad():
        trainer.fit(
            network, torch.utils.data.DataLoader(torch.randn(16, 4), batch_size=8)
        )
    return network
