#!/usr/bin/env python3
"""Fits the planner's learned correction to timed candidates, and prints its `weights.in`.

The input is what the benchmark prints with TILEWRIGHT_SWEEP set. Needs PyTorch, but no GPU.
"""

import argparse
import json
import math
import sys
from pathlib import Path
from typing import Any, NamedTuple

import torch
import torch.nn.functional as F

# As in network.rs.
WIDTHS = [96, 32, 1]
LEAST_FACTOR, MOST_FACTOR = 0.75, 3.0

STEPS, CASES_IN_STEP = 48000, 96
LEARNING_RATE, WEIGHT_DECAY = 0.01, 0.1
# Candidates count less for each such share by which they are slower than the best.
NEAR = 0.15
# A case's common error changes no choice.
LEVEL_WEIGHT = 0.2
# A choice counts too, made with about this much doubt.
CHOICE_WEIGHT, DOUBT = 0.3, 0.02
NOISE = 0.04


class Cases(NamedTuple):
    """By case and candidate. Cases with few candidates are padded."""

    features: Any
    log_times: Any
    present: Any

    def take(self, which: Any) -> "Cases":
        return Cases(*(part[which] for part in self))


def read(paths: list[Path]) -> Cases:
    rows = [json.loads(line) for path in paths for line in path.read_text().splitlines() if line.strip()]
    cases = [[c for c in row.get("candidates", []) if c.get("features")] for row in rows]
    cases = [case for case in cases if case]
    if not cases:
        sys.exit("no timed candidates: run the benchmark with TILEWRIGHT_SWEEP set")

    def padded(value: Any) -> Any:
        return torch.nn.utils.rnn.pad_sequence([torch.tensor([value(c) for c in case]) for case in cases], batch_first=True)

    return Cases(padded(lambda c: c["features"]), padded(lambda c: math.log(c["us"])), padded(lambda _: True))


class Correction:
    def __init__(self, known: Any) -> None:
        self.least, self.most = known.amin(0), known.amax(0)
        self.mean, self.scale = known.mean(0), 1 / known.std(0).clamp(min=0.3)
        sizes = [known.shape[1], *WIDTHS]
        self.layers = torch.nn.ModuleList(torch.nn.Linear(*pair) for pair in zip(sizes, WIDTHS))

    def logarithm(self, features: Any, noise: float = 0) -> Any:
        x = (features.clamp(self.least, self.most) - self.mean) * self.scale
        x = x + noise * torch.randn_like(x)
        for layer in self.layers[:-1]:
            x = layer(x)
            x = x * (1 + x * x).rsqrt()
        return self.layers[-1](x)[..., 0]

    def rust(self) -> str:
        def numbers(values: Any) -> str:
            if values.dim() == 1:
                return str([float(f"{value:.4g}") for value in values.tolist()])
            return "[\n" + "".join(f"{numbers(row)},\n" for row in values) + "]"

        layers = [(layer.weight.T, layer.bias) for layer in self.layers]
        weights = layers[0][0] * self.scale[:, None]
        layers[0] = weights, layers[0][1] - self.mean @ weights
        fields = [f"ranges: {numbers(torch.stack([self.least, self.most], 1))}"]
        for name, (weights, biases) in zip(["first", "second", "last"], layers):
            fields.append(f"{name}: Layer {{ weights: {numbers(weights)}, biases: {numbers(biases)} }}")
        return "// Written by benches/fit_costs.py.\nNetwork {\n" + ",\n".join(fields) + "\n}"


def above_least(values: Any, present: Any) -> Any:
    values = values.masked_fill(~present, 1e3)
    return values - values.amin(1, keepdim=True)


def loss(cases: Cases, logarithm: Any) -> Any:
    predicted = cases.features[..., 0] + logarithm
    slower = above_least(cases.log_times, cases.present)
    seems_slower = above_least(predicted, cases.present)
    weights = torch.exp(-torch.minimum(slower, seems_slower.detach()) / NEAR) + 0.05 * cases.present
    weights = weights / weights.sum(1, keepdim=True)
    error = predicted - cases.log_times
    level = (weights * error).sum(1, keepdim=True)

    def robust(x: Any) -> Any:
        return F.smooth_l1_loss(x, torch.zeros_like(x), reduction="none", beta=0.02)

    lost = torch.softmax(-seems_slower / DOUBT, 1) * slower.clamp(max=0.5)
    return (weights * (robust(error - level) + LEVEL_WEIGHT * robust(level)) + CHOICE_WEIGHT * lost).sum(1).mean()


def fit(cases: Cases) -> Correction:
    torch.manual_seed(0)
    correction = Correction(cases.features[cases.present])
    optimiser = torch.optim.AdamW(correction.layers.parameters(), weight_decay=WEIGHT_DECAY)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, LEARNING_RATE, total_steps=STEPS)
    for _ in range(STEPS):
        some = cases.take(torch.randint(len(cases.present), [CASES_IN_STEP]))
        optimiser.zero_grad()
        loss(some, correction.logarithm(some.features, NOISE)).backward()
        optimiser.step()
        schedule.step()
    return correction


def report(title: str, cases: Cases, correction: Correction) -> None:
    bounded = correction.logarithm(cases.features).clamp(math.log(LEAST_FACTOR), math.log(MOST_FACTOR))
    for name, logarithm in [("uncorrected", 0), ("corrected", bounded)]:
        chosen = above_least(cases.features[..., 0] + logarithm, cases.present).argmin(1, keepdim=True)
        lost = above_least(cases.log_times, cases.present).gather(1, chosen).expm1()
        summary = f"{lost.mean():.2%} slower than the best, {(lost > 0.1).sum()} by over 10%, at worst {lost.max():.0%}"
        print(f"{len(lost)} {title}, {name}: {summary}", file=sys.stderr)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("results", nargs="+", type=Path)
    parser.add_argument("--hold-out", action="store_true", help="leave out every fourth case, and report on those")
    arguments = parser.parse_args()
    cases = read(arguments.results)
    is_held = (torch.arange(len(cases.present)) % 4 == 0) & arguments.hold_out
    correction = fit(cases.take(~is_held))
    report("fitted cases", cases.take(~is_held), correction)
    if arguments.hold_out:
        report("other cases", cases.take(is_held), correction)
    print(correction.rust())


if __name__ == "__main__":
    main()
