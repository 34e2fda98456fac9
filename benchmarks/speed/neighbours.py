"""The exact search beside FAISS, then the clustered search's recall and speed.

python -m benchmarks.speed.neighbours [--codes=1000000] [--embeddings=mnist_codes.npz]
"""

import resource

import faiss
import jax
import numpy as np
from absl import app, flags

from benchmarks.speed import timing
from repjax import neighbours

CODES = flags.DEFINE_integer("codes", 60_000, "Random codes in the bank.")
LENGTH = flags.DEFINE_integer("length", 64, "Numbers in a random code.")
EMBEDDINGS = flags.DEFINE_string("embeddings", None, "A file from `repjax embed`, to search instead.")
QUERIES = flags.DEFINE_integer("queries", 1024, "In one call.")
COUNT = flags.DEFINE_integer("neighbours", 5, "T.")
CLUSTERS = flags.DEFINE_integer("clusters", 400, "K.")


def main(_: list[str]) -> None:
    random, count = np.random.default_rng(0), COUNT.value
    codes = (
        np.load(EMBEDDINGS.value)["embedding"] if EMBEDDINGS.value else random.random((CODES.value, LENGTH.value), "f")
    )
    codes /= np.sqrt(np.einsum("nd,nd->n", codes, codes))[:, None]
    own = random.choice(len(codes), QUERIES.value, replace=False).astype(np.int32)
    bank, queries, keys = jax.device_put(codes), codes[own], jax.random.split(jax.random.key(0), len(own))
    near_only = jax.jit(lambda *arguments: neighbours.exact(*arguments, count).near)
    exact = np.asarray(near_only(bank, queries, own))
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20
    print(f"{len(codes):,} codes of {codes.nbytes / 2**30:.2f} GB, held twice; the process peaks at {peak:.2f} GB\n")

    index, flat = jax.device_put(neighbours.cluster(codes, CLUSTERS.value)), faiss.IndexFlatIP(codes.shape[1])
    flat.add(codes)
    contenders: dict[str, timing.Contender] = {
        "repjax": lambda: np.asarray(near_only(bank, queries, own)),
        "FAISS `IndexFlatIP`": lambda: flat.search(queries, count + 1),
        "repjax, near and far": lambda: jax.device_get(neighbours.exact(bank, queries, own, count)),
        "repjax, clustered": lambda: jax.device_get(neighbours.clustered(bank, index, queries, own, keys, count)),
    }
    print(timing.table("search", contenders, rounds=4, calls=2))
    others = {
        "FAISS": flat.search(queries, count + 1)[1],
        "clustered": neighbours.clustered(bank, index, queries, own, keys, count).near,
    }
    for name, found in others.items():
        print(f"{name} finds {(exact[:, :, None] == found[:, None]).any(axis=2).mean():.3f} of the exact neighbours.")


if __name__ == "__main__":
    app.run(main)
