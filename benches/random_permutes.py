#!/usr/bin/env python3
"""Draws random permutes for the `kernels` benchmark, and holds its results against a plain copy.

random_permutes.py draw SEED > random.txt
cargo bench --features relayout --bench kernels -- random.txt > random.jsonl
random_permutes.py score random.jsonl
"""

import argparse
import json
import math
import random
import sys
from pathlib import Path
from statistics import geometric_mean

SIZES = {"u8": 1, "bf16": 2, "f32": 4, "f64": 8}
LEAST_BYTES, MOST_BYTES = 32e6, 256e6
LEAST_SHARE = 0.75


def draw_length(rng: random.Random, ideal: float) -> int:
    """Half of the lengths are any number, and half are as round as a model's."""
    power = 2 ** round(math.log2(ideal))
    return max(2, rng.choice([round(ideal), round(ideal), power, round(ideal / 8) * 8 or power]))


def draw_case(rng: random.Random) -> str:
    dtype, rank = rng.choice(list(SIZES)), rng.choice([2, 3, 3, 4, 4, 4, 5, 5, 6, 6, 7, 8, 10, 12])
    while True:
        elements = LEAST_BYTES * (MOST_BYTES / LEAST_BYTES) ** rng.random() / SIZES[dtype]
        weights = [rng.expovariate(1) for _ in range(rank)]
        shape = [draw_length(rng, 2 * (elements / 2**rank) ** (w / sum(weights))) for w in weights]
        axes = rng.sample(range(rank), rank)
        if axes != sorted(axes) and LEAST_BYTES <= math.prod(shape) * SIZES[dtype] <= MOST_BYTES:
            return f"permute {dtype} {'x'.join(map(str, shape))} {','.join(map(str, axes))}"


def score(results: Path) -> bool:
    rows = [json.loads(line) for line in results.read_text().splitlines() if line.strip()]
    wrong = [row["case"] for row in rows if row.get("max_error") != 0]
    if wrong or not rows:
        print("wrong or missing results:", *wrong, sep="\n")
        return False
    shares = sorted((row["copy"] / row["us"], row["case"]) for row in rows)
    for share, case in shares[:10]:
        print(f"{share:.2f} {case}")
    mean, worst = geometric_mean(share for share, _ in shares), shares[0][0]
    print(f"{len(rows)} cases: mean {mean:.2f} of a copy, worst {worst:.2f} (target {LEAST_SHARE})")
    return bool(worst >= LEAST_SHARE)


def main() -> int:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    commands = parser.add_subparsers(dest="command", required=True)
    draw = commands.add_parser("draw")
    draw.add_argument("seed", type=int)
    draw.add_argument("--count", type=int, default=200)
    commands.add_parser("score").add_argument("results", type=Path)
    arguments = parser.parse_args()
    if arguments.command == "score":
        return 0 if score(arguments.results) else 1
    rng = random.Random(arguments.seed)
    print(*(draw_case(rng) for _ in range(arguments.count)), sep="\n")
    return 0


if __name__ == "__main__":
    sys.exit(main())
