"""Any object detector of Hugging Face's `transformers`, such as DETR."""

from pathlib import Path

import numpy as np
import torch

from posearena.errors import naming
from posearena.inference.detectors.base import Detector, DetectorSettings
from posearena.inference.hub import load_from_hub
from posearena.inference.torch_runtime import no_autotuning

PREFIX = "hf:"


class HuggingFaceDetector(Detector):
    """Runs in float32: these models give boxes as fractions of the image, too coarse in 16 bits."""

    def __init__(self, settings: DetectorSettings, device: torch.device) -> None:
        super().__init__(settings)
        name, self.device = settings.sources[0].removeprefix(PREFIX), device
        self.model, self.processor = load_from_hub(name, "AutoModelForObjectDetection")
        self.networks = [self.model.to(device)]
        with naming(Path(name)):
            self.people = settings.classes_among(self.model.config.id2label)

    @torch.inference_mode()
    def candidates(self, image: np.ndarray) -> np.ndarray:
        inputs = self.processor(
            images=image.copy(), input_data_format="channels_last", return_tensors="pt"
        )
        with no_autotuning(), torch.autocast(self.device.type, enabled=False):
            outputs = self.model(**inputs.to(self.device))
        (found,) = self.processor.post_process_object_detection(
            outputs, threshold=0, target_sizes=[image.shape[:2]]
        )
        boxes = torch.column_stack([found["boxes"], found["scores"]]).cpu().numpy()
        return boxes[np.isin(found["labels"].cpu().numpy(), self.people)]
