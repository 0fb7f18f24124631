"""Documents from a SciPy sparse matrix. A column's number is its feature id."""

from typing import Any

import numpy as np

from streamhier.errors import InputError
from streamhier.formats.batch import tidy_documents
from streamhier.sparse import Documents


def documents_of_matrix(matrix: Any) -> Documents:
    """One document a row. The matrix is left as it is."""
    rows = matrix.tocsr()
    with np.errstate(over="ignore"):
        values = rows.data.astype(np.float32)
    if not np.isfinite(values).all():
        raise InputError("the matrix holds NaN, infinity or a value too large for 32-bit floating point")
    return tidy_documents(rows.indptr.astype(np.int64), rows.indices.astype(np.uint64), values)
