"""Reading many small parts of a file, without taking the GIL between them."""

from streamhier.kernels.jit import kernel
from streamhier.kernels.simd import pread
from streamhier.sparse import I64, U8


@kernel
def read_byte_spans(file: int, starts: I64, lengths: I64, out: U8) -> None:
    """Fill `out` with the spans, one after another."""
    n_read = 0
    for span in range(len(starts)):
        if pread(file, out[n_read:], lengths[span], starts[span]) != lengths[span]:
            raise OSError("a temporary file cannot be read")
        n_read += lengths[span]
