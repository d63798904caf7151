#!/usr/bin/env python3
"""Prints linear fills of packed tensors of 64 to 512 MB, as cases for the benchmark."""

import argparse
import math
import random

BYTES = {"u8": 1, "e4m3": 1, "e5m2": 1, "i16": 2, "f16": 2, "bf16": 2, "i32": 4, "f32": 4, "f64": 8}


def draw(rng: random.Random, rank: int) -> str:
    dtype = rng.choice(list(BYTES))
    left = 2 ** rng.uniform(26, 29) / BYTES[dtype]
    # A high power leaves most of the size to one dimension, and a low one makes them alike.
    power = rng.choice([0.3, 1, 3])
    weights = sorted(rng.random() ** power for _ in range(rank))
    lengths = []
    for k, weight in enumerate(weights):
        lengths.append(max(2, math.ceil(left ** (weight / sum(weights[k:])))))
        left /= lengths[-1]
    rng.shuffle(lengths)
    order = rng.choice(["", "", "column-major", ",".join(map(str, rng.sample(range(rank), rank)))])
    pattern = rng.choice(["linear", "sequential"])
    return f"fill {dtype} {'x'.join(map(str, lengths))} {pattern} {order}".strip()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("seed", type=int)
    parser.add_argument("count", type=int)
    arguments = parser.parse_args()
    rng = random.Random(arguments.seed)
    for k in range(arguments.count):
        print(draw(rng, k % 8 + 1))


if __name__ == "__main__":
    main()
