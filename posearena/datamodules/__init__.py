"""From any dataset on disk to batches of augmented crops."""

from posearena.datamodules.crops import Augmentation
from posearena.datamodules.module import DataSettings, PoseDataModule, Source

__all__ = ["Augmentation", "DataSettings", "PoseDataModule", "Source"]
