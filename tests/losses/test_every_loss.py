"""One suite for all losses, against formulas written with NumPy and SciPy in float64."""

import inspect

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from scipy import special, stats
from scipy.spatial import distance
from sklearn.metrics import pairwise

from repjax import losses

LAMBDAS = (0.5, 0.2, 0.3)
DECODER = {"bias": np.linspace(-1, 1, 5, dtype="f"), "kernel": np.sin(np.arange(15, dtype="f")).reshape(3, 5)}
LOG_VARIANCE = np.linspace(-0.5, 0.5, 5, dtype="f")
LABEL = 2


def decode(params, z):
    return jax.nn.relu(z @ params["kernel"] + params["bias"])


def fisher_closed_form(z, x):
    mean = np.maximum(z @ DECODER["kernel"] + DECODER["bias"], 0)
    residual = (mean - x) * (mean > 0) / np.exp(LOG_VARIANCE)
    return np.concatenate([residual.sum(axis=0), (z.T @ residual).ravel()])


def cosine(a, b):
    return pairwise.cosine_similarity(a[None], b[None])[0, 0]


def nre(code, reconstruction_code, near, far):
    pull = sum(1 - cosine(reconstruction_code, each) for each in near)
    push = sum(cosine(reconstruction_code, each) for each in far)
    return np.dot(LAMBDAS, [1 - cosine(code, reconstruction_code), pull, push])


def kl(a, b):
    return special.softmax(a) @ (special.log_softmax(a) - special.log_softmax(b))


def fe_ar(a, b):
    target = 0.9 * np.eye(5)[LABEL] + 0.1 / 5
    return -target @ (special.log_softmax(a) + special.log_softmax(b)) / 2 + 0.5 * kl(a, b)


# name: (the shape of each argument for one example, the formula for one example)
CASES = {
    "discriminator_loss": ([(), ()], lambda real, fake: -special.log_expit(real) - special.log_expit(-fake)),
    "generator_loss": ([()], lambda fake: -special.log_expit(fake)),
    "context_loss": ([(3, 2, 2)] * 2, lambda a, b: distance.cityblock(a.ravel(), b.ravel()) / a.size),
    "latent_loss": ([(5,)] * 2, lambda a, b: distance.sqeuclidean(a, b) / a.size),
    "squared_error": ([(3, 2, 2)] * 2, lambda a, b: distance.sqeuclidean(a.ravel(), b.ravel()) / a.size),
    "bernoulli_nll": ([(3, 2)] * 2, lambda x, logits: np.mean(np.logaddexp(0, logits) - x * logits)),
    "gaussian_nll": ([(5,)] * 3, lambda x, mean, log_var: -stats.norm.logpdf(x, mean, np.exp(log_var / 2)).sum()),
    "gaussian_kl": (
        [(5,)] * 2,
        lambda mean, log_var: (
            np.exp(log_var) / 2 - stats.norm.logpdf(mean) - stats.norm.entropy(scale=np.exp(log_var / 2))
        ).sum(),
    ),
    "cosine_similarity": ([(5,)] * 2, cosine),
    "nre_loss": ([(5,), (5,), (2, 5), (2, 5)], nre),
    "cross_entropy": ([(5,)], lambda logits: -special.log_softmax(logits)[LABEL]),
    "total_variation": ([(5,)] * 2, lambda a, b: distance.cityblock(special.softmax(a), special.softmax(b)) / 2),
    "kl_divergence": ([(5,)] * 2, kl),
    "js_divergence": ([(5,)] * 2, lambda a, b: distance.jensenshannon(special.softmax(a), special.softmax(b)) ** 2),
    "fe_ar_loss": ([(5,)] * 2, fe_ar),
    "fisher_vector": ([(4, 3), (4, 5)], fisher_closed_form),
}
WITH_FIXED_ARGUMENTS = {
    "nre_loss": lambda *codes: losses.nre_loss(*codes, LAMBDAS),
    "cross_entropy": lambda logits: losses.cross_entropy(logits, jnp.full(logits.shape[:-1], LABEL)),
    "fe_ar_loss": lambda a, b: losses.fe_ar_loss(
        a, b, jnp.full(a.shape[:-1], LABEL), 0.5, distance="kl", smoothing=0.1
    ),
    "fisher_vector": lambda z, x: losses.fisher_vector(decode, DECODER, z, x, LOG_VARIANCE),
}
every_loss = pytest.mark.parametrize("name", CASES)


def loss(name):
    return WITH_FIXED_ARGUMENTS.get(name, getattr(losses, name))


def formula(name, arguments):
    examples = zip(*(np.asarray(argument, float) for argument in arguments), strict=True)
    return np.array([CASES[name][1](*example) for example in examples])


def random_arguments(name, *batch, seed=0):
    random = np.random.default_rng(seed)
    return [random.normal(size=(*batch, *shape)).astype("f") for shape in CASES[name][0]]


def gradients(name, arguments):
    return jax.grad(lambda arguments: loss(name)(*arguments).sum())(arguments)


def assert_matches_formula(name, arguments):
    actual, expected = loss(name)(*arguments), formula(name, arguments)
    assert actual.shape == expected.shape
    assert actual.dtype == jnp.float32
    for got, wanted in zip(actual, expected, strict=True):
        assert np.linalg.norm(got - wanted) <= 2e-6 + 2e-5 * np.linalg.norm(wanted)
    assert all(jnp.isfinite(gradient).all() for gradient in gradients(name, arguments))


def test_the_suite_covers_every_loss():
    assert sorted(CASES) == sorted(losses.__all__)


@every_loss
def test_is_jitted_and_documented(name):
    assert isinstance(getattr(losses, name), jax.stages.Wrapped)
    assert inspect.getdoc(getattr(losses, name))


@every_loss
@pytest.mark.parametrize("batch", [1, 5])
def test_matches_formula(name, batch):
    for seed in range(5):
        assert_matches_formula(name, random_arguments(name, batch, seed=seed))


@every_loss
def test_gradients_match_finite_differences_of_the_formula(name):
    arguments = random_arguments(name, 5)
    for position, gradient in enumerate(gradients(name, arguments)):
        nudge = [
            (index == position) * 1e-6 * d.astype(float) for index, d in enumerate(random_arguments(name, 5, seed=1))
        ]
        above, below = (
            formula(name, [a + sign * d for a, d in zip(arguments, nudge, strict=True)]) for sign in (1, -1)
        )
        assert np.vdot(gradient, nudge[position]) == pytest.approx((above - below).sum() / 2, rel=1e-3)


@every_loss
def test_under_vmap(name):
    arguments = random_arguments(name, 2, 5)
    expected = [formula(name, batch) for batch in zip(*arguments, strict=True)]
    np.testing.assert_allclose(jax.vmap(loss(name))(*arguments), expected, rtol=2e-5, atol=2e-6)


@every_loss
def test_bfloat16_loses_nothing_beyond_the_inputs_rounding(name):
    assert_matches_formula(name, [jnp.asarray(each, jnp.bfloat16) for each in random_arguments(name, 5)])


@every_loss
def test_zero_vectors(name):
    arguments = random_arguments(name, 5)
    assert_matches_formula(name, [0 * each for each in arguments])
    assert_matches_formula(name, [0 * arguments[0], *arguments[1:]])


@every_loss
def test_inputs_of_plus_and_minus_1e4(name):
    arguments = random_arguments(name, 5)
    huge = [1e4 * np.sign(each) for each in arguments]
    if name.startswith("gaussian"):
        huge[-1] = arguments[-1]  # No float holds a variance of exp(1e4).
    if name == "bernoulli_nll":
        huge[0] = special.expit(arguments[0])
    assert_matches_formula(name, huge)


@pytest.mark.parametrize("name", [name for name, (shapes, _) in CASES.items() if len(shapes) > 1])
def test_refuses_to_broadcast_over_the_batch(name):
    *rest, last = random_arguments(name, 5)
    with pytest.raises(AssertionError):
        loss(name)(*rest, last[:1])
