"""A sentence-embedding model on ONNX Runtime."""

import os
from collections.abc import Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from functools import cache, cached_property, lru_cache
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from xbook.errors import InputError, TransientError

Vectors = NDArray[np.float32]

MAX_TOKENS = 256
_MAX_CHARACTERS = MAX_TOKENS * 16
_MOST_THREADS = 4
_REMEMBERED = 8192
_WEIGHTS = ("onnx/model_quantized.onnx", "onnx/model.onnx", "model.onnx")
_TOKENIZER = ("tokenizer.json",)


class Embedder:
    """`model` is a Hugging Face repository or a folder. Nothing is loaded before the first text."""

    def __init__(self, model: str) -> None:
        self.model = model
        # Posts' vectors are stored, but the phrases that might name a story come up again and again.
        self._vector_of = lru_cache(_REMEMBERED)(self._embed_one)
        self._begun: dict[str, Future[Vectors]] = {}
        self._background = ThreadPoolExecutor(1)

    def embed(self, texts: Sequence[str]) -> Vectors:
        """One unit vector a row."""
        if not texts:
            return np.zeros((0, 0), dtype=np.float32)
        _ = self._tokenizer, self._session  # Loaded once, before the threads need them.
        distinct = list(dict.fromkeys(texts))
        # An int8 model's output depends on its batch, enough to change the themes: one text a call.
        with ThreadPoolExecutor(min(_MOST_THREADS, os.cpu_count() or 1)) as threads:
            vectors = dict(zip(distinct, threads.map(self._collected, distinct), strict=True))
        return np.stack([vectors[text] for text in texts])

    def begin(self, texts: Sequence[str]) -> None:
        """Starts on texts that `embed` will soon be asked for, on a thread of its own. `embed` raises any error."""
        for text in texts:
            if text not in self._begun and len(self._begun) < _REMEMBERED:
                self._begun[text] = self._background.submit(self._vector_of, text)

    def fetch(self) -> None:
        """Downloads the model's files unless they are here already."""
        self._file(_TOKENIZER)
        self._file(_WEIGHTS)

    def _collected(self, text: str) -> Vectors:
        begun = self._begun.pop(text, None)
        return begun.result() if begun and not begun.cancel() else self._vector_of(text)

    def _embed_one(self, text: str) -> Vectors:
        ids = list(self._tokenizer.encode(text[:_MAX_CHARACTERS]).ids)
        if len(ids) > MAX_TOKENS:
            ids = [*ids[: MAX_TOKENS - 1], ids[-1]]
        tokens = np.array([ids], dtype=np.int64)
        inputs = {
            "input_ids": tokens,
            "attention_mask": np.ones_like(tokens),
            "token_type_ids": np.zeros_like(tokens),
        }
        feed = {wanted.name: inputs[wanted.name] for wanted in self._session.get_inputs()}
        mean: Vectors = self._session.run(None, feed)[0][0].mean(axis=0)
        return (mean / np.linalg.norm(mean)).astype(np.float32)

    @cached_property
    def _tokenizer(self) -> Any:
        from tokenizers import Tokenizer

        tokenizer = Tokenizer.from_file(str(self._file(_TOKENIZER)))
        tokenizer.padding = None
        tokenizer.truncation = None
        return tokenizer.compile()

    @cached_property
    def _session(self) -> Any:
        import onnxruntime

        onnxruntime.disable_telemetry_events()
        options = onnxruntime.SessionOptions()
        # A post is too short for threads to pay within it.
        options.intra_op_num_threads = 1
        options.log_severity_level = 3
        weights = str(self._file(_WEIGHTS))
        return onnxruntime.InferenceSession(weights, options, providers=["CPUExecutionProvider"])

    def _file(self, names: Sequence[str]) -> Path:
        folder = Path(self.model)
        if folder.is_absolute():
            found = next((folder / name for name in names if (folder / name).is_file()), None)
        else:
            found = _from_hub(self.model, names)
        if found is None:
            raise InputError(
                f"embedding.model: {self.model} has no {' or '.join(names)}. Name a Hugging Face "
                "repository or a folder that holds an ONNX sentence-embedding model."
            )
        return found


@cache
def embedder_for(model: str) -> Embedder:
    return Embedder(model)


def _from_hub(repository: str, names: Sequence[str]) -> Path | None:
    from huggingface_hub import errors, hf_hub_download, try_to_load_from_cache

    try:
        for name in names:
            if isinstance(cached := try_to_load_from_cache(repository, name), str):
                return Path(cached)
        for name in names:
            try:
                return Path(hf_hub_download(repository, name))
            except errors.RemoteEntryNotFoundError:
                continue
    except (errors.HFValidationError, errors.RepositoryNotFoundError):
        return None
    except OSError as error:
        raise TransientError(
            f"Cannot download the embedding model {repository}: {error} "
            "Check the network, or set embedding.model to a folder that holds the model."
        ) from error
    return None
