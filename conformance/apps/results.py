"""How an application's script checks what it computed, and how it starts other programs."""

import os
import subprocess
import sys
from pathlib import Path
from typing import Any

import numpy as np

# The folder with the peer's results. `run.py` sets it, and has the peer run first and fill it.
PEER_RESULTS = "APP_PEER_RESULTS"
IS_PEER = "APP_IS_PEER"
# The benchmark makes each side of an input this many times as long.
SCALE = int(os.environ.get("APP_SCALE", "1"))


def expect(label: str, got: Any, wanted: Any, tolerance: float = 0.0, outliers: float = 0.0) -> None:
    """Ends the script unless all but a share of the values are within `tolerance` of the largest wanted one."""
    got, wanted = np.asarray(got), np.asarray(wanted)
    if got.shape != wanted.shape or wanted.size == 0:
        sys.exit(f"{label}: the shape is {got.shape}, and should be {wanted.shape}")
    exact = np.complex128 if np.iscomplexobj(wanted) else np.float64
    got, wanted = got.astype(exact), wanted.astype(exact)
    bound = tolerance * np.abs(wanted[np.isfinite(wanted)]).max()
    wrong = ~np.isclose(got, wanted, rtol=0, atol=bound, equal_nan=True)
    if wrong.mean() > outliers:
        sys.exit(f"{label}: {wrong.sum()} of {wrong.size} values differ, by up to {np.abs(got - wanted).max():g}")
    print(f"{label}: agrees", flush=True)


def expect_as_peer(label: str, got: Any, tolerance: float = 0.0, outliers: float = 0.0) -> None:
    """As `expect`, for an application that has no CPU path with the same arithmetic."""
    path = Path(os.environ[PEER_RESULTS], f"{label}.npy")
    if os.environ.get(IS_PEER):
        np.save(path, got)
    else:
        expect(label, got, np.load(path), tolerance, outliers)


def output_of(*words: str | Path) -> bytes:
    return subprocess.run(words, check=True, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE).stdout


def compiled(name: str) -> Path:
    """Builds the C++ program beside this file, in the working folder."""
    source, program = Path(__file__).with_name(f"{name}.cpp"), Path(name).resolve()
    output_of("g++", "-g1", "-w", "-DCL_TARGET_OPENCL_VERSION=300", f"-DSCALE={SCALE}", source, "-o", program, "-lOpenCL")
    return program


def noise(*shape: int, seed: int = 0) -> Any:
    return np.random.default_rng(seed).random(shape, dtype=np.float32)


def picture(height: int, width: int) -> Any:
    """Overlapping grey rectangles, which have edges and corners to find, as bytes."""
    random, pixels = np.random.default_rng(7), np.full((height, width), 90, np.uint8)
    for _ in range(height * width // 500):
        top, left, size = random.integers(height), random.integers(width), random.integers(4, 40, 2)
        pixels[top : top + size[0], left : left + size[1]] = random.integers(256)
    return pixels
