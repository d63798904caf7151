#!/usr/bin/env python3
"""Prints a case file like cases.txt, drawn from real models, tensor contractions and odd shapes."""

import argparse
import math
from collections.abc import Callable
from random import Random
from typing import NamedTuple


class Model(NamedTuple):
    hidden: int
    inner: int  # the width of the feed-forward layer
    heads: int
    kv_heads: int
    head: int
    vocabulary: int


MODELS = {
    "bert-base": Model(768, 3072, 12, 12, 64, 30522),
    "bert-large": Model(1024, 4096, 16, 16, 64, 30522),
    "gpt2": Model(768, 3072, 12, 12, 64, 50257),
    "gpt2-xl": Model(1600, 6400, 25, 25, 64, 50257),
    "whisper-large": Model(1280, 5120, 20, 20, 64, 51865),
    "roberta-large": Model(1024, 4096, 16, 16, 64, 50265),
    "qwen2-0.5b": Model(896, 4864, 14, 2, 64, 151936),
    "llama3.2-1b": Model(2048, 8192, 32, 8, 64, 128256),
    "phi-2": Model(2560, 10240, 32, 32, 80, 51200),
    "llama2-7b": Model(4096, 11008, 32, 32, 128, 32000),
    "llama3-8b": Model(4096, 14336, 32, 8, 128, 128256),
    "qwen2-7b": Model(3584, 18944, 28, 4, 128, 152064),
    "gemma-7b": Model(3072, 24576, 16, 16, 256, 256000),
    "falcon-7b": Model(4544, 18176, 71, 1, 64, 65024),
    "llama2-13b": Model(5120, 13824, 40, 40, 128, 32000),
    "llama3-70b": Model(8192, 28672, 64, 8, 128, 128256),
}

# Height and width, channels, filters, filter size, stride.
CONVOLUTIONS = [
    (224, 3, 32, 3, 2),  # MobileNet's stem
    (224, 3, 64, 3, 1),  # VGG
    (112, 64, 128, 3, 1),
    (28, 512, 512, 3, 1),
    (224, 3, 64, 7, 2),  # ResNet-50
    (56, 64, 256, 1, 1),
    (56, 128, 128, 3, 2),
    (56, 256, 512, 1, 2),
    (28, 128, 128, 3, 1),
    (7, 512, 512, 3, 1),
    (224, 3, 768, 16, 16),  # ViT's patches
    (224, 3, 96, 4, 4),  # ConvNeXt's stem
    (35, 48, 64, 5, 1),  # Inception v3
    (64, 4, 320, 3, 1),  # Stable Diffusion
    (32, 640, 640, 3, 1),
    (16, 1280, 1280, 3, 1),
    (256, 128, 128, 3, 1),
]

# Attention and adapters, then the kinds of contraction in coupled-cluster methods.
CONTRACTIONS = [
    "bhst,bthd->bshd",
    "bsd,dhe->bhse",
    "bshd,bthd->bhst",
    "bsgd,gde->bsge",
    "kic,kjc->ijc",
    "bda,dc->abc",
    "dca,bd->abc",
    "dbea,ec->abcd",
    "ebad,ce->abcd",
    "acd,dbc->ab",
    "cad,dcb->ab",
    "adec,ebd->abc",
    "aebf,fdec->abcd",
    "eafd,fbec->abcd",
    "dega,gfbc->abcdef",
]

# Each case keeps an H100 busy for a few milliseconds at most, and its f64 reference fits.
MOST_MULTIPLICATIONS = 6e11
MOST_ELEMENTS = 6e8


def fits(m: int, n: int, k: int, batch: int = 1) -> bool:
    elements = batch * (m * k + n * k + m * n)
    return batch * m * n * k <= MOST_MULTIPLICATIONS and elements <= MOST_ELEMENTS


def model(rng: Random) -> Model:
    return rng.choice(list(MODELS.values()))


def half(rng: Random) -> str:
    return rng.choice(["bf16", "bf16", "bf16", "f16"])


def tokens(rng: Random) -> int:
    """From 1 to 16384, evenly on a log scale; half are powers of two."""
    exponent = rng.uniform(0, 14)
    return int(2 ** (round(exponent) if rng.random() < 0.5 else exponent))


def weight(rng: Random) -> tuple[int, int]:
    """The outputs and inputs of one linear layer."""
    hidden, inner, heads, kv_heads, head, vocabulary = model(rng)
    qkv = (heads + 2 * kv_heads) * head
    layers = [(qkv, hidden), (hidden, heads * head), (inner, hidden), (hidden, inner)]
    return rng.choice(2 * layers + [(2 * inner, hidden), (vocabulary, hidden)])


def gemm(rng: Random) -> str | None:
    m, (n, k) = tokens(rng), weight(rng)
    layout = rng.choice(["nt", "nt", "nt", "nn", "nn", "tn", "tt"])
    if layout == "tn" and m >= 512 and rng.random() < 0.5:
        m, k = k, m  # a weight's gradient
    aligned = n % 8 == 0 and k % 8 == 0 and (layout[0] == "n" or m % 8 == 0)
    return f"gemm {half(rng)} {m}x{n}x{k} {layout}" if aligned and fits(m, n, k) else None


def ragged(rng: Random) -> str | None:
    layer, m = model(rng), tokens(rng)
    words, hidden = layer.vocabulary + rng.choice([0, 1, 3]), layer.hidden
    pruned = int(layer.inner * rng.uniform(0.5, 0.9))
    n = rng.choice([words, pruned])
    (m, n, k), layout = rng.choice(
        [
            ((m, n, hidden), "nt"),
            ((m, hidden, n), "nn"),
            ((m, hidden, n), "nt"),
            ((n, hidden, m), "tn"),
        ]
    )
    is_ragged = any(size % 8 for size in (n, m if layout == "tn" else k))
    return (
        f"ragged {half(rng)} {m}x{n}x{k} {layout}"
        if is_ragged and k > 8 and fits(m, n, k)
        else None
    )


def batched(rng: Random) -> str | None:
    length, head = rng.choice([16, 49, 64, 77, 128, 144, 197, 257, 512]), model(rng).head
    small = rng.choice([8, 12, 16, 24, 48, 64])
    (m, n, k), layout = rng.choice(
        [
            ((length, length, head), "nt"),
            ((length, head, length), "nn"),
            ((length, head, length), "tn"),
            ((small, small, small), rng.choice(["nn", "nt"])),
            ((rng.choice([1, 4, 8]), 4 * length, head), "nt"),
        ]
    )
    batch = 2 ** round(math.log2(rng.uniform(1e7, 1e8) / (m * k + n * k + m * n)))
    return f"batched {half(rng)} {batch}x{m}x{n}x{k} {layout}"


def fused(rng: Random) -> str | None:
    layer, m = model(rng), tokens(rng)
    n, k, epilogue = rng.choice(
        [
            (layer.inner, layer.hidden, "bias_gelu"),
            (layer.hidden, layer.inner, "bias_residual"),
            (layer.hidden, layer.hidden, "bias_residual"),
            (layer.inner, layer.hidden, "swiglu"),
        ]
    )
    return f"fused {half(rng)} {m}x{n}x{k} {epilogue}" if m >= 16 and fits(m, n, 2 * k) else None


def einsum(rng: Random) -> str | None:
    spec = rng.choice(CONTRACTIONS)
    terms = spec.replace("->", ",").split(",")
    while True:
        extents = {
            label: rng.choice([8, 16, 24, 32, 48, 64, 72, 96, 128, 256, 312, 512, 1024])
            for label in sorted(set("".join(terms)))
        }
        elements = sum(math.prod(extents[label] for label in term) for term in terms)
        if 2e7 <= elements <= 3e8 and 1e9 <= math.prod(extents.values()) <= 1e11:
            sizes = ",".join(f"{label}={extent}" for label, extent in extents.items())
            return f"einsum {half(rng)} {spec} {sizes}"


def conv(rng: Random) -> str | None:
    side, channels, filters, taps, stride = rng.choice(CONVOLUTIONS)
    images, padding = rng.choice([4, 16, 32, 64, 128, 256]), 0 if taps == stride else taps // 2
    m, k = images * (side // stride) ** 2, taps * taps * channels
    shape = f"{images}x{side}x{side}x{channels} {filters}x{taps}x{taps}"
    is_sizeable = m * filters * k >= 1e9
    return (
        f"conv {half(rng)} {shape} {stride} {padding}"
        if is_sizeable and fits(m, filters, k)
        else None
    )


def between(rng: Random, least: float, most: float) -> int:
    """Evenly on a log scale."""
    return round(least * math.pow(most / least, rng.random()))


def extent(rng: Random, least: int, most: int) -> int:
    """Half are multiples of 8."""
    size = rng.choice([between(rng, least, most), rng.randint(least, most)])
    return size if rng.random() < 0.5 else math.ceil(size / 8) * 8


def orientation(rng: Random) -> str:
    return rng.choice(["nt", "nt", "nn", "nn", "tn", "tt"])


def tiny(rng: Random) -> str | None:
    """Too little work to fill the card."""
    batch, longest = rng.choice([(1, 160), (1, 640), (between(rng, 2, 40), 160)])
    m, n, k = (extent(rng, 4, longest) for _ in range(3))
    return f"batched {half(rng)} {batch}x{m}x{n}x{k} {orientation(rng)}"


def short_batch(rng: Random) -> str | None:
    """Attention on short sequences, or any small matrices, for 3 to 50 microseconds."""
    length = rng.choice([16, 17, 25, 36, 49, 50, 64, 77, 81, 100, 128, 144, 197, 256])
    head, same = rng.choice([16, 24, 32, 40, 64, 64, 80, 128]), extent(rng, 4, 64)
    (m, n, k), layout = rng.choice(
        [
            ((length, length, head), "nt"),
            ((length, head, length), rng.choice(["nn", "nn", "tn"])),
            ((same, same, same), orientation(rng)),
            ((extent(rng, 3, 160), extent(rng, 3, 160), extent(rng, 3, 160)), orientation(rng)),
        ]
    )
    batch = between(rng, 1e6, 6e7) // (m * k + n * k + m * n)
    return f"batched {half(rng)} {batch}x{m}x{n}x{k} {layout}"


def thin(rng: Random) -> str | None:
    """One side is short, and the others may be odd: a few tokens, or an adapter of low rank."""
    short = rng.choice([between(rng, 1, 32), rng.choice([8, 16, 32]), between(rng, 32, 512)])
    odd, hidden = extent(rng, 256, rng.choice([4096, 16384, 160000])), model(rng).hidden
    (m, n, k), layout = rng.choice(
        [
            ((odd, hidden, short), "tn"),
            ((odd, hidden, min(short, 32)), orientation(rng)),
            ((short, odd, hidden), "nt"),
            ((short, hidden, odd), rng.choice(["nt", "nn"])),
        ]
    )
    fits_well = k > 1 and m * n + (m + n) * k <= 2e8
    return f"ragged {half(rng)} {m}x{n}x{k} {layout}" if fits_well else None


def any_shape(rng: Random) -> str | None:
    """Of no model: tall, wide, deep or shallow, and aligned or not."""
    unit = rng.choice([1, 8, 64, 256])
    m, n, k = (math.ceil(between(rng, 8, 1 << 17) / unit) * unit for _ in range(3))
    family = "ragged" if unit == 1 else "gemm"
    is_sizeable = m * n + (m + n) * k >= 2e5
    case = f"{family} {half(rng)} {m}x{n}x{k} {orientation(rng)}"
    return case if is_sizeable and fits(m, n, k, 4) else None


def other_type(rng: Random) -> str | None:
    m, (n, k) = tokens(rng), weight(rng)
    kind = rng.choice(["gemm e4m3", "gemm e4m3", "gemm i8", "gemm tf32", "scaled e4m3"])
    layout = "" if kind.startswith("scaled") else " nt"
    return f"{kind} {m}x{n}x{k}{layout}" if n % 16 == 0 and fits(m, n, k, 2) else None


def wide_type(rng: Random) -> str | None:
    """f32 and f64, from tiny to large."""
    longest, batch = rng.choice([128, 512, 1024, 4096]), rng.choice([1, 1, 1, between(rng, 2, 512)])
    m, n, k = (rng.choice([extent(rng, 4, longest), longest >> rng.randrange(4)]) for _ in range(3))
    case = f"batched {rng.choice(['f32', 'f32', 'f64'])} {batch}x{m}x{n}x{k} {orientation(rng)}"
    return case if fits(m, n, k, 32 * batch) else None


def word_batch(rng: Random) -> str | None:
    """Small matrices of any type but those of 16 bits, from one to very many."""
    dtype, same = rng.choice(["f32", "f32", "f64", "f64", "tf32", "e4m3", "i8"]), extent(rng, 4, 64)
    m, n, k = rng.choice([[same] * 3, [extent(rng, 4, 320) for _ in range(3)]])
    batch = max(between(rng, 1e4, 3e7) // (m * k + n * k + m * n), 1)
    if dtype in ("e4m3", "i8"):
        m, n, k = (math.ceil(size / 16) * 16 for size in (m, n, k))
        return f"batched {dtype} {batch}x{m}x{n}x{k} nt"
    return f"batched {dtype} {batch}x{m}x{n}x{k} {orientation(rng)}"


Family = Callable[[Random], str | None]

# How many cases of which families.
KINDS: dict[str, list[tuple[Family, int]]] = {
    "gemm": [(gemm, 100)],
    "layouts": [(family, 10) for family in (ragged, batched, fused, einsum, conv)],
    "small": [(tiny, 50), (short_batch, 50)],
    "others": [(any_shape, 40), (thin, 30), (other_type, 30)],
    "wide": [(wide_type, 70), (word_batch, 30)],
}


def draw(rng: Random, family: Family, count: int) -> list[str]:
    cases: list[str] = []
    while len(cases) < count:
        case = family(rng)
        if case and case not in cases:
            cases.append(case)
    return cases


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "kind",
        choices=KINDS,
        help="100 dense products; ten each of ragged, batched, fused, einsum and conv; "
        "or 100 small products, of other shapes and types, or mostly of f32 and f64",
    )
    parser.add_argument("seed", type=int)
    arguments = parser.parse_args()
    rng = Random(arguments.seed)
    for family, count in KINDS[arguments.kind]:
        print(*draw(rng, family, count), sep="\n")


if __name__ == "__main__":
    main()
