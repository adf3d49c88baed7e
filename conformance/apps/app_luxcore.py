"""LuxCore path-traces a coloured square under an even sky, against its CPU engine."""

import os
import time
from typing import Any

import numpy as np
import pyluxcore
from results import expect

SIZE = 32


def properties(values: dict[str, object]) -> Any:
    parsed = pyluxcore.Properties()
    parsed.SetFromString("\n".join(f"{name} = {value}" for name, value in values.items()))
    return parsed


def render(engine: str) -> Any:
    scene = pyluxcore.Scene()
    corners = [(-1, -1, 0), (1, -1, 0), (1, 1, 0), (-1, 1, 0)]
    scene.DefineMesh("square", corners, [(0, 1, 2), (0, 2, 3)], None, None, None, None)
    scene.Parse(properties({
        "scene.camera.lookat.orig": "0 -2 3", "scene.camera.lookat.target": "0 0 0",
        "scene.materials.paint.type": "matte", "scene.materials.paint.kd": "0.2 0.5 0.8",
        "scene.objects.floor.shape": "square", "scene.objects.floor.material": "paint",
        "scene.lights.sky.type": "constantinfinite",
    }))  # fmt: skip
    # Each task walks a bucket of 16 pixels, so fewer samples would leave some pixels black.
    settings = properties({
        "renderengine.type": engine, "sampler.type": "SOBOL", "batch.haltspp": 300,
        "film.width": SIZE, "film.height": SIZE, "film.imagepipeline.0.type": "NOP", "film.hw.enable": 0,
        "opencl.cpu.use": 1, "opencl.gpu.use": 1, "opencl.native.threads.count": 0, "opencl.task.count": 8192,
    })  # fmt: skip
    config = pyluxcore.RenderConfig(settings, scene)
    session = pyluxcore.RenderSession(config)
    session.Start()
    while not session.HasDone():
        time.sleep(0.2)
        session.UpdateStats()
    session.Stop()
    pixels = np.zeros(SIZE * SIZE * 3, np.float32)
    session.GetFilm().GetOutputFloat(pyluxcore.FilmOutputType.RGB, pixels)
    # The engines draw different samples, so blocks of pixels are compared.
    return pixels.reshape(SIZE // 4, 4, SIZE // 4, 4, 3).mean(axis=(1, 3))


pyluxcore.Init(lambda _message: None)
expect("picture", render("PATHOCL"), render("PATHCPU"), 0.06)
# pyluxcore crashes in an exit handler, where it frees a Python object after Python has ended.
os._exit(0)
