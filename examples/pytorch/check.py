"""Calls src/lib.rs on PyTorch's tensors, and checks it against PyTorch.

cargo build --release -p tilewright-pytorch
python3 examples/pytorch/check.py target/release/libtilewright_pytorch.so
"""

import ctypes
import sys
from pathlib import Path

import torch


class Tensor(ctypes.Structure):
    _fields_ = [
        ("address", ctypes.c_uint64),
        ("rank", ctypes.c_size_t),
        ("lengths", ctypes.POINTER(ctypes.c_int64)),
        ("strides", ctypes.POINTER(ctypes.c_int64)),
    ]


class Tilewright:
    """The operations on the current GPU."""

    def __init__(self, path: Path) -> None:
        # PyDLL keeps the interpreter's lock, so that calls come one at a time.
        self.library = ctypes.PyDLL(str(path.resolve()))
        self.library.tilewright_open.restype = ctypes.c_void_p
        self.ordinal = torch.cuda.current_device()
        self.handle = ctypes.c_void_p(self.library.tilewright_open(ctypes.c_size_t(self.ordinal)))
        if not self.handle:
            raise RuntimeError(f"cannot open GPU {self.ordinal}")

    def copy(self, src: torch.Tensor) -> torch.Tensor:
        dst = src.new_empty(src.shape)
        self.call("copy", src, dst)
        return dst

    def matmul(self, a: torch.Tensor, b: torch.Tensor) -> torch.Tensor:
        d = a.new_empty((*a.shape[:-1], b.shape[-1]))
        self.call("matmul", a, b, d)
        return d

    def call(self, name: str, *tensors: torch.Tensor) -> None:
        function = getattr(self.library, f"tilewright_{name}")
        function.restype = ctypes.c_char_p
        stream = ctypes.c_void_p(torch.cuda.current_stream(self.ordinal).cuda_stream)
        if error := function(self.handle, stream, *map(ctypes.byref, map(self.describe, tensors))):
            raise ValueError(error.decode())

    def describe(self, x: torch.Tensor) -> Tensor:
        if (x.dtype, x.device) != (torch.bfloat16, torch.device("cuda", self.ordinal)):
            raise TypeError(f"expected bf16 on GPU {self.ordinal}, found {x.dtype} on {x.device}")
        numbers = ctypes.c_int64 * x.dim()
        return Tensor(x.data_ptr(), x.dim(), numbers(*x.shape), numbers(*x.stride()))


def random(*lengths: int) -> torch.Tensor:
    return torch.randn(lengths, device="cuda", dtype=torch.bfloat16)


def check_product(d: torch.Tensor, a: torch.Tensor, b: torch.Tensor) -> None:
    expected = a.double() @ b.double()
    torch.testing.assert_close(d.double(), expected, rtol=2**-8, atol=1e-3 * a.shape[-1] ** 0.5)


def check_streams(ours: Tilewright) -> None:
    for stream in (torch.cuda.default_stream(), torch.cuda.Stream()):
        with torch.cuda.stream(stream):
            view = random(8, 65, 33, 17)[1:, 3:].permute(0, 3, 1, 2)
            assert torch.equal(ours.copy(view), view)
            a, b = random(3, 501, 770)[..., 1:], random(1003, 769).T
            check_product(ours.matmul(a, b), a, b)


def check_graph(ours: Tilewright) -> None:
    # Deep and ragged, so that it takes a workspace.
    a, b = random(40, 20001), random(20001, 40)
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        d = ours.copy(ours.matmul(2 * a, b).T).neg()
    for _ in range(3):
        a.normal_()
        graph.replay()
        check_product(d.T, -2 * a, b)


def check_refusal(ours: Tilewright) -> None:
    try:
        ours.matmul(random(2, 3), random(4, 5))
    except ValueError as error:
        print("refused:", error)
    else:
        raise AssertionError("lengths that do not fit were multiplied")


if __name__ == "__main__":
    torch.manual_seed(0)
    tilewright = Tilewright(Path(sys.argv[1]))
    # The graph comes first, so that its kernels are also loaded while PyTorch captures.
    for check in (check_graph, check_streams, check_refusal):
        check(tilewright)
        print(f"{check.__name__}: ok with PyTorch {torch.__version__}")
