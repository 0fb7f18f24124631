"""Files of matrices, which only Python takes. This reader exists to say how."""

from streamhier.formats.document_readers.reader import Records, Wanted
from streamhier.formats.options import Reading
from streamhier.formats.source import InputFile

LOADERS = {
    ".npz": ("a NumPy or SciPy .npz file", "scipy.sparse.load_npz or numpy.load"),
    ".npy": ("a NumPy .npy file", "numpy.load"),
    ".arff": ("an ARFF file", "scipy.io.arff.loadarff, or the package liac-arff if it is sparse"),
}


def fits(source: InputFile, reading: Reading) -> bool:
    if source.suffix in LOADERS:
        return True
    first = next((line for line in source.first_lines(500) if line[0] != "%"), "")
    return first.lower().split()[:1] == ["@relation"]


def read(source: InputFile, wanted: Wanted) -> Records:
    kind, loader = LOADERS.get(source.suffix, LOADERS[".arff"])
    raise source.error(
        None,
        f"this is {kind}, which is read only through Python. Load it with {loader}, and call "
        "streamhier.ingest_data(scipy.sparse.csr_array(X), labels), or streamhier.load_model(path).predict(X)",
    )
