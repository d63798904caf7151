#!/usr/bin/env python3
"""Times PyTorch's random fills on the lines of fill_cases.txt, by the method of peers.py.

Usage: fill_peers.py CASES      Needs an NVIDIA GPU and PyTorch.
"""

import json
import sys
from functools import partial

import torch
from peers import DTYPES, dims, race


def uniform(tensor: torch.Tensor) -> torch.Tensor:
    return tensor.uniform_(0, 100) if tensor.is_floating_point() else tensor.random_(0, 101)


def empty(lengths: str, dtype: str) -> tuple[torch.Tensor]:
    return (torch.empty(dims(lengths), dtype={**DTYPES, "i32": torch.int32}[dtype], device="cuda"),)


def main(path: str) -> None:
    fills = {"uniform": uniform, "gaussian": torch.Tensor.normal_}
    with open(path) as cases:
        for line in cases:
            match line.split("#")[0].split():
                case ["fill", dtype, lengths, pattern] if pattern in fills:
                    times = race({"eager": (fills[pattern], partial(empty, lengths, dtype))})
                    print(json.dumps({"case": line.strip(), **times}), flush=True)


if __name__ == "__main__":
    main(sys.argv[1])
