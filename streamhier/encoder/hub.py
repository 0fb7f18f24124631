"""Finding an encoder's files, in a folder or on the hub. Only JSON, its card, safetensors and ONNX are fetched."""

import os
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from streamhier.errors import InputError

WEIGHTS, ONNX, TOKENIZER = "model.safetensors", "onnx/model.onnx", "tokenizer.json"
POOLING, PROMPTS, CARD = "1_Pooling/config.json", "config_sentence_transformers.json", "README.md"
SETTINGS = "modules.json", "config.json", POOLING
OPTIONAL = "sentence_bert_config.json", PROMPTS, "tokenizer_config.json"
USUAL_OWNER = "sentence-transformers"


class HubError(InputError):
    """The hub did not give an encoder's files."""


@dataclass(frozen=True)
class EncoderFolder:
    name: str  # on the hub, or the absolute path of a folder
    revision: str | None  # the hub's commit
    path: Path

    @classmethod
    def of(cls, name: str, revision: str | None) -> "EncoderFolder":
        """Return the folder once it has the settings, by which an encoder can be refused before much is fetched."""
        if revision is None and os.path.isdir(name):
            return cls(os.path.abspath(name), None, Path(os.path.abspath(name)))
        if os.path.isabs(name) or name.startswith("."):
            raise InputError(f"there is no encoder at {name}: that is not a folder")
        name = name if "/" in name else f"{USUAL_OWNER}/{name}"
        path = fetched(name, revision, SETTINGS, (*OPTIONAL, CARD))
        return cls(name, path.name, path)

    def has(self, file: str) -> bool:
        """Return whether the encoder has a file. One that the hub has is fetched."""
        if self.revision and not (self.path / file).is_file():
            fetched(self.name, self.revision, (file,))
        return (self.path / file).is_file()


def fetched(name: str, revision: str | None, needed: tuple[str, ...], others: tuple[str, ...] = ()) -> Path:
    """Return the encoder's folder in the hub's cache. The hub is asked only if the needed files are not there."""
    from huggingface_hub import snapshot_download

    with suppress(OSError, ValueError):
        path = Path(snapshot_download(name, revision=revision, allow_patterns=list(needed), local_files_only=True))
        if all((path / file).is_file() for file in needed):
            return path
    try:
        return Path(snapshot_download(name, revision=revision, allow_patterns=[*needed, *others]))
    except Exception as error:  # the hub's client and its HTTP library raise many kinds
        cause = str(error).strip().partition("\n")[0]
        raise HubError(f"the encoder {name} is not a folder, and cannot be had from the hub: {cause}") from None
