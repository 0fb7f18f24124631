"""Reading an encoder's settings, and refusing one that cannot be run."""

import hashlib
import json
import os
import re
from dataclasses import dataclass, replace
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from streamhier.encoder import record
from streamhier.encoder.hub import CARD, ONNX, OPTIONAL, PROMPTS, SETTINGS, TOKENIZER, WEIGHTS, EncoderFolder
from streamhier.encoder.record import EncoderRecord
from streamhier.errors import InputError, SettingsError
from streamhier.sparse import LANES

LIBRARIES = "onnxruntime", "onnx", "tokenizers", "safetensors", "huggingface_hub"
ARCHITECTURES = "bert", "roberta", "xlm-roberta"  # whose layers are built here. Any other needs its makers' ONNX file
POOLINGS = {"mean_tokens": "mean", "cls_token": "cls", "max_tokens": "max"}
MOST_TOKENS, WIDEST_TABLE = 512, 384
WORD_TABLE = "embeddings.word_embeddings.weight"
E5 = re.compile(r"(^|/)(multilingual-)?e5-(small|base|large)(-v2)?$")  # their prefix is only in their model cards
E5_PREFIX, E5_CARD = "query: ", b'"query: " or "passage: "'


@dataclass(frozen=True)
class EncoderFiles:
    """An encoder in the layout of sentence-transformers."""

    record: EncoderRecord
    folder: Path
    config: dict[str, Any]  # of the transformer
    tensor_names: dict[str, str]  # in the safetensors, by those of a plain BERT. Empty if the ONNX file is run
    first_position: int
    max_tokens: int
    is_lower_case: bool
    pooling: str

    def as_table(self) -> EncoderRecord | None:
        """Return the record for using only the tokens' vectors, if those can be read."""
        width = min(self.record.n_dimensions, WIDEST_TABLE) // LANES * LANES
        resident = record.LIBRARY_BYTES + record.TOKENIZER_GROWTH * (self.folder / TOKENIZER).stat().st_size
        table = replace(self.record, n_dimensions=width, resident_bytes=resident, thread_bytes=record.TOKENS_BYTES)
        return replace(table, is_table=True) if self.tensor_names and width else None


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


def prefixes_of(is_e5: bool, settings: dict[str, Any]) -> list[str]:
    """Return what goes before a document, which is a query, and before a category's names, which it searches."""
    prompts = {key: prompt for key, prompt in (settings.get("prompts") or {}).items() if prompt}
    usual = prompts.get(settings.get("default_prompt_name"), E5_PREFIX if is_e5 else "")
    searched = [prompts[key] for key in ("document", "passage", "corpus") if key in prompts]
    return [prompts.get("query", usual), searched[0] if searched else usual]


def is_e5(folder: EncoderFolder, config: dict[str, Any], has_its_shape: bool) -> bool:
    """Return whether the encoder's name, its settings or its card say so. Refuses a folder that leaves it open."""
    card = folder.path / CARD
    if E5.search(folder.name) or E5.search(str(config.get("_name_or_path")).rstrip("/")):
        return True
    if card.is_file():
        return E5_CARD in card.read_bytes()
    if has_its_shape and not folder.revision and not (folder.path / PROMPTS).is_file():
        raise InputError(
            f"the encoder {folder.name} may be an E5, which needs a prefix, and no file of it says. Add its {CARD}, "
            f"""or a {PROMPTS} with {{"prompts": {{"query": "{E5_PREFIX}"}}}}, or with {{}} for no prefix"""
        )
    return False


def first_failing(checks: dict[str, bool]) -> str | None:
    return next((part for part, is_supported in checks.items() if not is_supported), None)


def weights_file(folder: EncoderFolder, kinds: list[str], config: dict[str, Any], pooling: dict[str, Any]) -> str:
    """Fetch the file that is to be run, and return its name. A refusal comes before anything large is fetched."""
    around = {
        f"the modules {', '.join(kinds)}": kinds[:2] == ["Transformer", "Pooling"] and set(kinds[2:]) <= {"Normalize"},
        f"the pooling {pooling_of(pooling)}": pooling_of(pooling) in POOLINGS.values(),
        "a pooling that leaves out its prompt": pooling.get("include_prompt", True),
    }
    layers = {
        f"the architecture {config['model_type']}": config["model_type"] in ARCHITECTURES,
        "code of its own": "auto_map" not in config,
        f"the activation {config.get('hidden_act')}": config.get("hidden_act") == "gelu",
        "relative positions": config.get("position_embedding_type", "absolute") == "absolute",
    }
    if part := first_failing(around):
        raise InputError(f"the encoder {folder.name} has {part}, which streamhier cannot run. Choose another")
    if not (part := first_failing(layers)) and folder.has(WEIGHTS):
        return WEIGHTS
    if folder.has(ONNX):
        return ONNX
    cause = f"has {part}" if part else "has no weights as safetensors"
    raise InputError(f"the encoder {folder.name} {cause}, and no {ONNX} to run instead. Choose a plain BERT or RoBERTa")


def tensor_names_in(folder: EncoderFolder, n_layers: int) -> dict[str, str]:
    """Weights may lie under a task's prefix, such as `roberta.`, and a norm's may be called gamma and beta."""
    from safetensors import SafetensorError, safe_open

    try:
        with safe_open(folder.path / WEIGHTS, "numpy") as file:
            stored = list(file.keys())
    except SafetensorError as error:
        raise InputError.at(folder.path / WEIGHTS, None, f"cannot read this file of the encoder: {error}") from None
    prefix = next((name.removesuffix(WORD_TABLE) for name in stored if name.endswith(WORD_TABLE)), "")
    names = {name.removeprefix(prefix).replace(".gamma", ".weight").replace(".beta", ".bias"): name for name in stored}
    for needed in WORD_TABLE, f"encoder.layer.{n_layers - 1}.output.LayerNorm.weight":
        if needed not in names:
            raise InputError(f"the encoder {folder.name} has no weights named {needed}, so it is no plain BERT")
    return names


def digest_of(folder: Path, weights: str) -> str:
    digest = hashlib.sha256()
    for name in (*SETTINGS, TOKENIZER, weights, *OPTIONAL):
        if (folder / name).exists():
            with open(folder / name, "rb") as file:
                digest.update(hashlib.file_digest(file, "sha256").digest())
    return digest.hexdigest()


def described(folder: EncoderFolder, wanted: EncoderRecord | None) -> EncoderFiles:
    path, name = folder.path, folder.name
    modules, config, pooling, sentence, prompts, tokenizer = (read_json(path / one) for one in SETTINGS + OPTIONAL)
    kinds = [module["type"].rpartition(".")[2] for module in modules]
    weights = weights_file(folder, kinds, config, pooling)
    if not folder.has(TOKENIZER):
        raise InputError(f"the encoder {name} has no {TOKENIZER}. It must be a model of sentence-transformers")
    first_position = 0 if config["model_type"] == "bert" or weights == ONNX else config["pad_token_id"] + 1
    n_positions = config.get("max_position_embeddings", MOST_TOKENS) - first_position
    max_tokens = sentence.get("max_seq_length") or tokenizer.get("model_max_length", MOST_TOKENS)
    max_tokens = int(min(max_tokens, n_positions, MOST_TOKENS))
    resident_bytes = record.LIBRARY_BYTES + record.TOKENIZER_GROWTH * (path / TOKENIZER).stat().st_size
    if weights == ONNX:
        width, names = pooling.get("word_embedding_dimension") or pooling["embedding_dimension"], {}
        resident_bytes += record.ONNX_GROWTH * (path / ONNX).stat().st_size
    else:
        width, names = config["hidden_size"], tensor_names_in(folder, config["num_hidden_layers"])
        n_weights = config["num_hidden_layers"] * width * (4 * width + 2 * config["intermediate_size"])
        resident_bytes += record.WEIGHT_BYTES * n_weights + config["vocab_size"] * width
    n_heads = config.get("num_attention_heads", width // 32)
    thread_bytes = record.BATCH_TOKENS * (record.TOKEN_BYTES * width + 8 * n_heads * max_tokens)
    if wanted:
        prefixes = wanted.prefixes or prefixes_of(bool(E5.search(name)), prompts)
    else:
        has_shape = (pooling_of(pooling), kinds[2:], max_tokens) == ("mean", ["Normalize"], MOST_TOKENS)
        prefixes = prefixes_of(is_e5(folder, config, has_shape), prompts)
    found = EncoderRecord(
        name, folder.revision, digest_of(path, weights), width, resident_bytes, thread_bytes, False, prefixes
    )
    is_lower_case = bool(sentence.get("do_lower_case"))
    return EncoderFiles(found, path, config, names, first_position, max_tokens, is_lower_case, pooling_of(pooling))


def find_encoder(model: str | os.PathLike[str], wanted: EncoderRecord | None = None) -> EncoderFiles:
    """Return the encoder in a folder, or of this name on the hub. A store's record gives its revision and prefixes."""
    name = os.fspath(model)
    if not all(map(find_spec, LIBRARIES)):
        raise SettingsError(f"the encoder {name} needs an extra: pip install 'streamhier[embeddings]'")
    folder = EncoderFolder.of(name, wanted.revision if wanted else None)
    if missing := [file for file in SETTINGS if not (folder.path / file).is_file()]:
        raise InputError(f"the encoder {folder.name} has no {missing[0]}. It must be a model of sentence-transformers")
    try:
        return described(folder, wanted)
    except (KeyError, TypeError, AttributeError, OSError) as error:
        raise InputError(f"cannot read the settings of the encoder {folder.name}: {error!r}") from None


def recorded_encoder(wanted: EncoderRecord) -> EncoderFiles:
    """Return the encoder that a corpus or a model was made with, and refuse any other."""
    files = find_encoder(wanted.name, wanted)
    if files.record.digest != wanted.digest:
        raise InputError(
            f"the encoder {wanted.name} is not the one that made the stored vectors: its hash is "
            f"{files.record.digest[:12]}, not {wanted.digest[:12]}. Restore its files, or ingest and train again"
        )
    return replace(files, record=replace(wanted, prefixes=files.record.prefixes))
