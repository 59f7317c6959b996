"""Finding themes from vectors: beside BERTopic on a real day, and at the limit of an edition."""

import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path
from statistics import median

import numpy as np

# It needs none of BERTopic's embedding models, which would bring in PyTorch.
_BERTOPIC = (["--no-deps", "bertopic"], ["hdbscan", "umap-learn", "pandas", "plotly", "pyyaml", "scikit-learn", "tqdm"])


def warm_seconds(work: Callable[[], object]) -> float:
    work()
    times = []
    for _ in range(3):
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return median(times)


def bertopic_seconds(folder: Path, texts: list[str], vectors: np.ndarray) -> float:
    """In an environment of its own, installed here."""
    python, uv = folder / "bertopic" / "bin" / "python", Path(sys.executable).with_name("uv")
    if not python.exists():
        subprocess.run([uv, "venv", "--quiet", "--python", sys.executable, python.parents[1]], check=True)
        for packages in _BERTOPIC:
            subprocess.run([uv, "pip", "install", "--quiet", "--python", python, *packages], check=True)
    np.savez(folder / "day.npz", texts=texts, vectors=vectors)
    return float(subprocess.check_output([python, __file__, "bertopic", folder / "day.npz"]))


def at_the_limit(folder: Path, vectors: np.ndarray) -> tuple[float, float]:
    """The seconds, and the peak MiB of the whole process."""
    np.savez(folder / "limit.npz", vectors=vectors)
    seconds, peak = subprocess.check_output([sys.executable, __file__, "xbook", folder / "limit.npz"]).split()
    return float(seconds), float(peak)


def _main(contender: str, file: str) -> None:
    vectors = np.load(file)["vectors"]
    if contender == "bertopic":
        from bertopic import BERTopic

        texts = np.load(file)["texts"].tolist()
        print(warm_seconds(lambda: BERTopic().fit_transform(texts, vectors)))
    else:
        from xbook.memory.linking import find_themes

        start = time.perf_counter()
        find_themes(vectors, [])
        # Not getrusage, whose peak is the parent's where that is higher.
        peak_kib = Path("/proc/self/status").read_text().partition("VmHWM:")[2].split()[0]
        print(time.perf_counter() - start, int(peak_kib) / 1024)


if __name__ == "__main__":
    _main(*sys.argv[1:])
