"""How reading grows with a dataset: `python -m validation.scale`. One short episode stands in for each,
through links."""

import tempfile
import time
import tracemalloc
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

import polysense
from polysense.datasets import layout

SETTINGS = {"engine": "mujoco", "streams": ["touch", "joints"], "duration": 1.0}


def timed(work):
    start = time.process_time()
    return work(), time.process_time() - start


def measured(count, folder):
    data = polysense.generate("TouchSmell-v0", folder, 11, **SETTINGS)
    for number in range(11, count):
        layout.episode_path(folder, number).hardlink_to(data[number % 11].path)
    pq.write_table(
        data.table.take(np.arange(count) % 11).set_column(0, "episode", pa.array(range(count))), folder / layout.INDEX
    )
    data, opening = timed(lambda: polysense.open_dataset(folder))
    windows, cutting = timed(lambda: polysense.Windows(data, 0.2))
    _, reading = timed(lambda: [windows[int(i)] for i in np.random.default_rng(0).integers(len(windows), size=500)])
    _, viewing = timed(lambda: polysense.write_overview(data, folder / "all.html"))
    _, adding = timed(lambda: polysense.generate("TouchSmell-v0", folder, count + 1, **SETTINGS))
    tracemalloc.start()
    memory = polysense.open_dataset(folder).table.nbytes + tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    times = f"open {opening:.3f} s, windows {cutting:.3f} s, one window {2 * reading:.2f} ms, page {viewing:.2f} s"
    return f"{count}: {times}, one more episode {adding:.2f} s, {memory / 1e6:.1f} MB"


if __name__ == "__main__":
    for count in (1000, 10_000, 100_000):
        with tempfile.TemporaryDirectory() as folder:
            print(measured(count, Path(folder)), flush=True)
