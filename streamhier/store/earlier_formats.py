"""The facts of a store of format 1 or 2, as today's format would have them. Opening a store converts them, once."""

from typing import Any

from streamhier.store.manifest import Manifest

Facts = dict[str, Any]


def corpus_defaults(facts: Facts, manifest: Manifest) -> Facts:
    return {
        "parts": [],  # format 1 has its documents under `documents/`
        "embedding": None,
        "has_texts": "parts" in facts and facts["text"] is not None,
        "ingested_categories": facts["n_categories"],
    }


def model_defaults(facts: Facts, manifest: Manifest) -> Facts:
    return {
        "sources": ["centroids"] if "centroids/values" in manifest["arrays"] else [],
        "inputs": None,  # of a network of format 1, which `store/network.py` converts
        "segment_features": [facts["n_features"]] * len(facts["segments"]),
        "has_texts": None,  # not known, and not needed without the hashes of the documents seen
        "drift": {"n_trained": facts["n_documents"], "n_changed": 0},
        "last_update": None,
        "corpus_sizes": None,
        "text_bytes": None,
        "made_by": None,
        "is_recalibrated": facts["settings"]["rule"] != "calibrated" and facts["thresholds"] is not None,
        "corpus_at": None,
        "corpus_origin": None,
    }


def present_facts(manifest: Manifest) -> Facts:
    facts, defaults = manifest["facts"], {"corpus": corpus_defaults, "model": model_defaults}.get(manifest["kind"])
    return defaults(facts, manifest) | facts if defaults and manifest["format_version"] < 3 else facts
