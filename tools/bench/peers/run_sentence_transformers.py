"""Compare our vectors, and our speed on one thread, with those of sentence-transformers.

    python -m tools.bench.peers.run_sentence_transformers PYTHON MODEL FILE.jsonl.xz... [--count 200]

PYTHON is the interpreter of an environment that has sentence-transformers.
"""

import argparse
import json
import lzma
import subprocess
import time
from itertools import islice

import numpy as np

from streamhier.encoder.files import find_encoder
from streamhier.encoder.runtime import Encoder
from streamhier.sparse import Strings

PEER = """
import json, sys, time, torch
from sentence_transformers import SentenceTransformer
torch.set_num_threads(1)
model, results = SentenceTransformer(sys.argv[1], device="cpu"), []
for texts in json.load(sys.stdin):
    started = time.process_time()
    vectors = model.encode_query(texts, prompt=sys.argv[2] or None, normalize_embeddings=True)
    results.append([time.process_time() - started, vectors.tolist()])
json.dump(results, sys.stdout)
"""


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("python")
    parser.add_argument("model")
    parser.add_argument("files", nargs="+")
    parser.add_argument("--count", type=int, default=200, help="texts from the top of each file")
    options = parser.parse_args()
    samples = []
    for path in options.files:
        with lzma.open(path) as lines:
            samples.append([json.loads(line)["text"] for line in islice(lines, options.count)])
    files = find_encoder(options.model)
    command = [options.python, "-c", PEER, str(files.folder), (files.record.prefixes or [""])[0]]
    results = json.loads(subprocess.check_output(command, input=json.dumps(samples), text=True))
    encoder = Encoder(files)
    for path, texts, (their_seconds, theirs) in zip(options.files, samples, results, strict=True):
        started = time.process_time()
        ours = encoder.encode(Strings.of(texts)).astype(float)
        seconds, cosines = time.process_time() - started, (ours * theirs).sum(axis=1) / np.linalg.norm(ours, axis=1)
        print(
            f"{path}: least cosine {cosines.min():.4f}, mean {cosines.mean():.4f}; texts a CPU second: "
            f"ours {len(texts) / seconds:.0f}, theirs {len(texts) / their_seconds:.0f}"
        )


if __name__ == "__main__":
    main()
