"""Sentence embeddings for the semantic preset, and their cache."""

import hashlib
import math
import uuid
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray
from safetensors import SafetensorError
from safetensors.numpy import load_file, save

from nqtm.base.files import content_hash, mark_used, replacing
from nqtm.base.progress import progress
from nqtm.errors import InputError, require_extra

if TYPE_CHECKING:
    from sentence_transformers import SentenceTransformer

FORMAT = 1  # in the folder's name: another format is another cache
PART = 4096  # texts in a file, so that an interrupted run keeps what it has done
MOST_TOKENS = 128

Vectors = NDArray[np.float16]


def lasting_sample(texts: Sequence[str], at_most: int) -> NDArray[np.int64]:
    """Rows chosen by their texts' hashes, so that a later corpus with the same texts picks those already embedded."""
    return np.argsort(_keys(texts), kind="stable")[:at_most]


@dataclass
class Embedder:
    """`model` is a name or a folder. The model is loaded only for texts that are not yet under `cache_dir`."""

    model: str
    cache_dir: Path | None = None
    device: str = "cpu"

    def embed(self, texts: Sequence[str]) -> NDArray[np.float32]:
        """A row of length 1 for each text, at half precision whether it comes from the cache or not."""
        keys = _keys(texts)
        found = self._cached(keys)
        missing = {key: text for key, text in zip(keys.tolist(), texts, strict=True) if key not in found}
        waiting = sorted(missing, key=lambda key: len(missing[key]))  # Texts of one length need no padding.
        with progress("Embedding", len(waiting)) as advance:
            for start in range(0, len(waiting), PART):
                part = waiting[start : start + PART]
                vectors = self._encode([missing[key] for key in part])
                self._store(np.array(part, np.uint64), vectors)
                found.update(zip(part, vectors, strict=True))
                advance(len(part))
        return np.array([found[key] for key in keys.tolist()], np.float32)

    @cached_property
    def _folder(self) -> Path | None:
        if self.cache_dir is None:
            return None
        path = Path(self.model)
        identity = content_hash(path) if path.is_dir() else hashlib.sha256(self.model.encode()).hexdigest()
        return self.cache_dir / f"embeddings-{FORMAT}-{identity[:16]}"

    def _cached(self, wanted: NDArray[np.uint64]) -> dict[int, Vectors]:
        found: dict[int, Vectors] = {}
        for file in sorted(self._folder.glob("*.safetensors")) if self._folder else ():
            try:
                part = load_file(file)
            except (SafetensorError, FileNotFoundError):
                file.unlink(missing_ok=True)  # Its texts are embedded again.
                continue
            if (rows := np.isin(part["keys"], wanted)).any():
                found.update(zip(part["keys"][rows].tolist(), part["vectors"][rows], strict=True))
                mark_used(file)
        return found

    def _store(self, keys: NDArray[np.uint64], vectors: Vectors) -> None:
        if self._folder:
            with replacing(self._folder / f"{uuid.uuid4().hex}.safetensors") as draft:
                draft.write_bytes(save({"keys": keys, "vectors": vectors}))

    def _encode(self, texts: list[str]) -> Vectors:
        vectors = self._transformer.encode(texts, batch_size=64, normalize_embeddings=True, show_progress_bar=False)
        return np.asarray(vectors, np.float16)

    @cached_property
    def _transformer(self) -> "SentenceTransformer":
        require_extra("semantic", "sentence_transformers", "The semantic preset")
        from sentence_transformers import SentenceTransformer

        try:
            transformer: SentenceTransformer = SentenceTransformer(self.model, device=self.device)
        except (OSError, ValueError) as error:
            cause = str(error).strip().partition("\n")[0].rstrip(".")
            raise InputError(
                f"The embedding model {self.model!r} cannot be loaded ({cause}): "
                "check its name and the network, or give the folder of a sentence-transformers model."
            ) from error
        if MOST_TOKENS < (transformer.max_seq_length or 0) < math.inf:
            transformer.max_seq_length = MOST_TOKENS  # A static model has no limit, and takes none.
        return transformer


def _keys(texts: Sequence[str]) -> NDArray[np.uint64]:
    """A 64-bit hash of each text that is the same in every process and release."""
    return np.frombuffer(b"".join(hashlib.blake2b(text.encode(), digest_size=8).digest() for text in texts), "<u8")
