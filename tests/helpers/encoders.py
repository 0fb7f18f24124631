"""The real all-MiniLM-L6-v2, variations of its files, and texts to try it on."""

import json

import numpy as np

from streamhier.encoder.hub import OPTIONAL, SETTINGS, TOKENIZER, WEIGHTS

NAME = "sentence-transformers/all-MiniLM-L6-v2"
TEXTS = ["My card got declined", "Ein Zelt für zwei, 2 kg", "", "a sharp knife " * 12]
THINGS = {
    "Fruit": "apple pear banana mango cherry plum peach grape",
    "Tools": "hammer wrench saw drill chisel pliers screwdriver axe",
    "Animals": "dog cat horse tiger rabbit wolf goat zebra",
    "Instruments": "violin piano flute trumpet guitar drum cello harp",
}
UNSEEN = {"apricot": "Fruit", "crowbar": "Tools", "leopard": "Animals", "oboe": "Instruments"}
PHRASES = "a {}", "my old {}", "the {} is here", "two {}s", "what a {}", "one more {}"
EXAMPLES = [(form.format(one), label) for label in THINGS for one in THINGS[label].split() for form in PHRASES]


def opened(files):
    from streamhier.encoder.runtime import Encoder

    return Encoder(files)


def linked(files, folder, changed=None):
    """A folder with the encoder's files, of which some JSON files are changed."""
    (folder / "1_Pooling").mkdir(parents=True)
    for name in (*SETTINGS, TOKENIZER, WEIGHTS, *OPTIONAL):
        if name in (changed or {}):
            (folder / name).write_text(json.dumps(changed[name]))
        else:
            (folder / name).symlink_to(files.folder / name)
    return folder


def cosine(first, second):
    first, second = first.astype(float), second.astype(float)
    return first @ second / np.linalg.norm(first) / np.linalg.norm(second)
