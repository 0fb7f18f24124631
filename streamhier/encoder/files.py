"""Finding an encoder's files and reading its settings. Only JSON and safetensors are fetched or opened."""

import hashlib
import json
import os
import re
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from streamhier.encoder import record
from streamhier.encoder.record import EncoderRecord
from streamhier.errors import InputError, SettingsError

LIBRARIES = "onnxruntime", "onnx", "tokenizers", "safetensors", "huggingface_hub"
WEIGHTS, TOKENIZER, POOLING = "model.safetensors", "tokenizer.json", "1_Pooling/config.json"
NEEDED = "modules.json", "config.json", POOLING, TOKENIZER, WEIGHTS
OPTIONAL = "sentence_bert_config.json", "config_sentence_transformers.json", "tokenizer_config.json"
ARCHITECTURES = "bert", "roberta", "xlm-roberta"
POOLINGS = {"mean_tokens": "mean", "cls_token": "cls", "max_tokens": "max"}
MOST_TOKENS = 512
E5 = re.compile(r"(^|/)(multilingual-)?e5-(small|base|large)(-v2)?$")  # their prefix is only in their model cards


@dataclass(frozen=True)
class EncoderFiles:
    """An encoder in the layout of sentence-transformers."""

    record: EncoderRecord
    folder: Path
    config: dict[str, Any]  # of the transformer
    first_position: int
    max_tokens: int
    is_lower_case: bool
    pooling: str
    document_prefix: str
    name_prefix: str


def missing_from(folder: Path) -> list[str]:
    return [name for name in NEEDED if not (folder / name).is_file()]


def hub_folder(name: str, revision: str | None) -> Path:
    """Return the encoder's folder in the hub's cache. The hub is asked only if the files are not there."""
    from huggingface_hub import snapshot_download

    options: dict[str, Any] = {"revision": revision, "allow_patterns": [*NEEDED, *OPTIONAL]}
    try:
        if not missing_from(folder := Path(snapshot_download(name, local_files_only=True, **options))):
            return folder
    except (OSError, ValueError):
        pass
    try:
        return Path(snapshot_download(name, **options))
    except Exception as error:  # the hub's client and its HTTP library raise many kinds
        cause = str(error).strip().partition("\n")[0]
        raise InputError(f"the encoder {name} is not a folder, and cannot be had from the hub: {cause}") from None


def read_json(path: Path) -> Any:
    try:
        return json.loads(path.read_bytes()) if path.exists() else {}
    except (OSError, ValueError) as error:
        raise InputError.at(path, None, f"cannot read this file of the encoder: {error}") from None


def pooling_of(settings: dict[str, Any]) -> str:
    """Return the pooling that the settings name, in their new form or their old one."""
    flagged = [
        key.removeprefix("pooling_mode_") for key in settings if key.startswith("pooling_mode_") and settings[key]
    ]
    return str(settings.get("pooling_mode") or "+".join(POOLINGS.get(mode, mode) for mode in flagged))


def prefixes_of(name: str, settings: dict[str, Any]) -> tuple[str, str]:
    """Return what goes before a document, which is a query, and before a category's names, which it searches."""
    prompts = {key: prompt for key, prompt in (settings.get("prompts") or {}).items() if prompt}
    usual = prompts.get(settings.get("default_prompt_name"), "query: " if E5.search(name) else "")
    searched = [prompts[key] for key in ("document", "passage", "corpus") if key in prompts]
    return prompts.get("query", usual), searched[0] if searched else usual


def unsupported_part(modules: list[dict[str, Any]], config: dict[str, Any], pooling: dict[str, Any]) -> str | None:
    kinds = [module["type"].rpartition(".")[2] for module in modules]
    checks = {
        f"the architecture {config['model_type']}": config["model_type"] in ARCHITECTURES,
        "code of its own": "auto_map" not in config,
        f"the modules {', '.join(kinds)}": kinds[:2] == ["Transformer", "Pooling"] and set(kinds[2:]) <= {"Normalize"},
        f"the activation {config.get('hidden_act')}": config.get("hidden_act") == "gelu",
        "relative positions": config.get("position_embedding_type", "absolute") == "absolute",
        f"the pooling {pooling_of(pooling)}": pooling_of(pooling) in POOLINGS.values(),
        "a pooling that leaves out its prompt": pooling.get("include_prompt", True),
    }
    return next((part for part, is_supported in checks.items() if not is_supported), None)


def digest_of(folder: Path) -> str:
    digest = hashlib.sha256()
    for name in (*NEEDED, *OPTIONAL):
        if (folder / name).exists():
            with open(folder / name, "rb") as file:
                digest.update(hashlib.file_digest(file, "sha256").digest())
    return digest.hexdigest()


def described(name: str, revision: str | None, folder: Path) -> EncoderFiles:
    modules, config, pooling, sentence, prompts, tokenizer = (read_json(folder / one) for one in NEEDED[:3] + OPTIONAL)
    if part := unsupported_part(modules, config, pooling):
        raise InputError(f"the encoder {name} has {part}, which streamhier cannot run. Choose a plain BERT or RoBERTa")
    first_position = 0 if config["model_type"] == "bert" else config["pad_token_id"] + 1
    max_tokens = sentence.get("max_seq_length") or tokenizer.get("model_max_length", MOST_TOKENS)
    max_tokens = int(min(max_tokens, config["max_position_embeddings"] - first_position, MOST_TOKENS))
    width = config["hidden_size"]
    n_weights = config["num_hidden_layers"] * width * (4 * width + 2 * config["intermediate_size"])
    tables = record.TOKENIZER_GROWTH * (folder / TOKENIZER).stat().st_size + config["vocab_size"] * width
    resident_bytes = record.LIBRARY_BYTES + record.WEIGHT_BYTES * n_weights + tables
    thread_bytes = record.BATCH_TOKENS * (record.TOKEN_BYTES * width + 8 * config["num_attention_heads"] * max_tokens)
    stored = EncoderRecord(name, revision, digest_of(folder), width, resident_bytes, thread_bytes)
    is_lower_case, prefixes = bool(sentence.get("do_lower_case")), prefixes_of(name, prompts)
    return EncoderFiles(
        stored, folder, config, first_position, max_tokens, is_lower_case, pooling_of(pooling), *prefixes
    )


def find_encoder(model: str | os.PathLike[str], revision: str | None = None) -> EncoderFiles:
    """Return the encoder in a folder, or of this name on the hub."""
    name = os.fspath(model)
    if not all(map(find_spec, LIBRARIES)):
        raise SettingsError(f"the encoder {name} needs an extra: pip install 'streamhier[embeddings]'")
    if revision is None and os.path.isdir(name):
        name = os.path.abspath(name)
        folder = Path(name)
    elif os.path.isabs(name) or name.startswith("."):
        raise InputError(f"there is no encoder at {name}: that is not a folder")
    else:
        folder = hub_folder(name, revision)
        revision = folder.name
    if missing := missing_from(folder):
        raise InputError(
            f"the encoder {name} has no {missing[0]}. It must be a model of sentence-transformers, "
            "with its weights as safetensors"
        )
    try:
        return described(name, revision, folder)
    except (KeyError, TypeError, AttributeError, OSError) as error:
        raise InputError(f"cannot read the settings of the encoder {name}: {error!r}") from None


def recorded_encoder(wanted: EncoderRecord) -> EncoderFiles:
    """Return the encoder that a corpus or a model was made with, and refuse any other."""
    files = find_encoder(wanted.name, wanted.revision)
    if files.record.digest != wanted.digest:
        raise InputError(
            f"the encoder {wanted.name} is not the one that made the stored vectors: its hash is "
            f"{files.record.digest[:12]}, not {wanted.digest[:12]}. Restore its files, or ingest and train again"
        )
    return files
