#!/usr/bin/env python3
"""Usage: chart.py RESULTS.jsonl PEERS.jsonl > chart.svg

Draws each product's speed against its fastest peer, as score.py computes it.
"""
import math
import sys
from html import escape

from score import ratios, read

ROW, TOP, LABELS, PER_DOUBLING, WIDTH = 15, 28, 470, 110, 880
EVEN = LABELS + PER_DOUBLING // 2


def x_of(speed: float) -> float:
    return EVEN + PER_DOUBLING * math.log2(speed)


def main(results_path: str, peers_path: str) -> None:
    results = read(results_path)
    cases = {case: peers for case, peers in read(peers_path).items() if not case.startswith("permute")}
    height = TOP + ROW * len(cases) + 8
    print(f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {WIDTH} {height}" font-family="monospace" font-size="11">')
    print(f'<rect width="{WIDTH}" height="{height}" fill="white"/>')
    for mark in (1, 2, 4):
        print(f'<path d="M{x_of(mark)} {TOP - 6}V{height}" stroke="#bbb"/>')
        print(f'<text x="{x_of(mark)}" y="{TOP - 12}" text-anchor="middle">{mark}x</text>')
    for row, (case, peers) in enumerate(cases.items()):
        speed, y = ratios(results[case], peers)["peer"], TOP + ROW * row
        left, right = sorted((EVEN, x_of(speed)))
        colour = "#2a6fb0" if speed >= 1 else "#c8651b"
        print(f'<text x="{LABELS}" y="{y + 10}" text-anchor="end">{escape(case)}</text>')
        print(f'<rect x="{left:.1f}" y="{y + 1}" width="{right - left:.1f}" height="{ROW - 3}" fill="{colour}"/>')
        print(f'<text x="{right + 4:.1f}" y="{y + 10}">{speed:.2f}</text>')
    print("</svg>")


if __name__ == "__main__":
    if len(sys.argv) != 3:
        sys.exit(__doc__)
    main(*sys.argv[1:])
