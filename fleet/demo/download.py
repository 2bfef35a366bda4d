"""Fetching a checkpoint from the Hugging Face Hub, with progress."""

import io
import logging
import os
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from fleet.errors import OutageError

_FILES = ("config.json", "tokenizer.json", "tokenizer_config.json")
_WEIGHTS = "model.safetensors"


@dataclass(frozen=True)
class DownloadProgress:
    """How far a stage has come. Downloads count bytes; `total` is None where it is unknown."""

    stage: str
    done: int
    total: int | None


OnProgress = Callable[[DownloadProgress], None]


def _bar_class(on_progress: OnProgress) -> Any:
    """The hub reports progress only to a tqdm class, so this one forwards it and draws nothing."""
    from tqdm import tqdm

    furthest = 0

    class Bar(tqdm):  # type: ignore[misc]
        def __init__(self, **options: Any) -> None:
            super().__init__(**{**options, "file": io.StringIO(), "disable": False})

        def display(self, *_: Any, **__: Any) -> None:
            # One download may have two bars, for bytes received and bytes written.
            nonlocal furthest
            furthest = max(furthest, self.n)
            on_progress(DownloadProgress("Downloading", furthest, self.total))

    return Bar


def download_checkpoint(repository: str, on_progress: OnProgress) -> Path:
    """Return the checkpoint's folder in the hub's own cache."""
    os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"  # Read when the library is imported.
    from huggingface_hub import get_hf_file_metadata, hf_hub_download, hf_hub_url, try_to_load_from_cache

    logging.getLogger("huggingface_hub").setLevel(logging.ERROR)
    on_progress(DownloadProgress("Downloading", 0, None))
    try:
        # The models are public, so the user's token stays at home.
        if try_to_load_from_cache(repository, _WEIGHTS) is None:
            # Fails at once without a network, where the download would retry in silence for half a minute.
            get_hf_file_metadata(hf_hub_url(repository, _WEIGHTS), token=False)
        folder = Path(hf_hub_download(repository, _WEIGHTS, token=False, tqdm_class=_bar_class(on_progress))).parent
        for name in _FILES:
            hf_hub_download(repository, name, revision=folder.name, token=False, tqdm_class=_bar_class(lambda _: None))
    except Exception as error:  # The hub lets through errors of its HTTP and storage libraries, with no common base.
        cause = str(error).partition("\n")[0].rstrip(".") or type(error).__name__
        raise OutageError(
            f"Cannot download {repository} from the Hugging Face Hub: {cause}. "
            "Check the connection and run the command again; HF_ENDPOINT names a mirror."
        ) from error
    return folder
