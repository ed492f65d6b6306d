"""Models of Hugging Face's `transformers`, from the hub or from a folder."""

from pathlib import Path
from typing import Any

import torch

from posearena.errors import InputError


def load_from_hub(name: str, model_class: str) -> tuple[Any, Any]:
    """The float32 model, in evaluation mode, and its image processor. None of its code is run.

    Args:
        name: A hub name or a folder.
        model_class: The name of a class in `transformers`.
    """
    try:
        import transformers
    except ImportError:
        raise InputError(f"{name} needs transformers: install posearena's extra `hf`") from None
    verbosity = transformers.logging.get_verbosity()
    transformers.logging.set_verbosity_error()  # Its table of unused weights is only noise.
    try:
        model, report = getattr(transformers, model_class).from_pretrained(
            name, dtype=torch.float32, trust_remote_code=False, output_loading_info=True
        )
        processor = transformers.AutoImageProcessor.from_pretrained(name, trust_remote_code=False)
    except Exception as error:  # The hub's client and each weight format have their own kinds.
        cause = str(error).strip().partition("\n")[0].rstrip(".")
        if not Path(name).is_dir():
            cause += (
                ". Check the name; or, without a network, fetch it elsewhere with "
                f"`hf download {name} --local-dir FOLDER` and name that folder"
            )
        raise InputError(f"cannot load {name}: {cause}") from error
    finally:
        transformers.logging.set_verbosity(verbosity)
    if missing := report["missing_keys"]:  # transformers would leave them random.
        raise InputError(f"{name} is another kind of model: it has no weights for {min(missing)}")
    return model.eval(), processor
