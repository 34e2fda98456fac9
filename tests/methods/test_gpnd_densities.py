"""The terms of log p(x) against SciPy, on models whose density is known."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
import scipy.stats

from repjax.methods.gpnd import densities
from repjax.methods.gpnd.autoencoder import spectrally_normalised

M, LATENTS = 60, 4
BASIS = np.linalg.qr(np.random.default_rng(0).normal(size=(M, M)))[0]
ALONG, ACROSS = BASIS[:, :LATENTS], BASIS[:, LATENTS:]
STRETCH = np.array([3, 2, 1, 0.5])
COVARIANCE = ALONG * STRETCH**2 @ ALONG.T + 0.1**2 * ACROSS @ ACROSS.T
GAINS = np.array([0.2, 1, 5, 9])


def gaussian(count, seed):
    return np.random.default_rng(seed).multivariate_normal(np.zeros(M), COVARIANCE, count)


def linear_terms(fitted, x, gains=GAINS):
    """The encoder's gains would bias the density, were it not for the Jacobian."""
    encoder, decoder = jnp.array(ALONG * gains), jnp.array((ALONG / GAINS).T)
    terms = jax.jit(lambda x: densities.log_terms(lambda x: x @ encoder, lambda z: z @ decoder, fitted, x)[0])
    return jax.device_get(terms(np.float32(x)))


@pytest.fixture(scope="module")
def fitted():
    x = gaussian(100_000, seed=1)
    return densities.fit(x @ ALONG * GAINS, np.linalg.norm(x @ ACROSS, axis=1), M - LATENTS)


def test_a_linear_model_gives_the_gaussian_density(fitted):
    x = gaussian(200, seed=2) * np.linspace(0.2, 1.2, 200)[:, None]
    expected = scipy.stats.multivariate_normal(cov=COVARIANCE).logpdf(x)
    assert np.ptp(expected) > 40
    np.testing.assert_allclose(sum(linear_terms(fitted, x).values()), expected, atol=0.15)


@pytest.mark.parametrize("seed", range(3))
def test_the_fits_are_as_likely_as_scipys(seed):
    random = np.random.default_rng(seed)
    z = scipy.stats.gennorm.rvs(
        [0.8, 1.5, 3], random.normal(size=3), random.uniform(0.1, 5, 3), (3000, 3), random_state=random
    )
    r = scipy.stats.nakagami.rvs(random.uniform(2, 9), scale=3, size=3000, random_state=random)
    found = densities.fit(z, r, dimensions=1000)
    ours = scipy.stats.gennorm.logpdf(z, found["shape"], found["location"], found["scale"]).mean(axis=0)
    best = [scipy.stats.gennorm.logpdf(column, *scipy.stats.gennorm.fit(column)).mean() for column in z.T]
    np.testing.assert_allclose(ours, best, atol=5e-3)
    k, _, theta = scipy.stats.gamma.fit(r**2, floc=0)
    np.testing.assert_allclose([found["k"], found["theta"]], [k, theta], rtol=0.02)


@pytest.mark.parametrize("seed", range(3))
def test_the_jacobian_term_matches_an_svd(seed):
    jacobian = (
        np.random.default_rng(seed).normal(size=(5, 16, 200)) * np.geomspace(0.1, 1, 16)[:, None] * 100.0 ** (seed - 1)
    )
    expected = np.log(np.linalg.svd(jacobian, compute_uv=False)).sum(axis=1)
    np.testing.assert_allclose(densities.half_log_determinant(np.float32(jacobian)), expected, atol=2e-3)


def test_each_lost_rank_lowers_the_density_and_leaves_it_finite(fitted):
    rows = np.random.default_rng(0).normal(size=(200, 16, 300)).astype("f")
    by_rank = [densities.half_log_determinant(rows[:, np.arange(16) % rank]) for rank in (16, 15, 8, 1)]
    by_rank.append(densities.half_log_determinant(0 * rows))
    assert np.isfinite(by_rank).all()
    assert (np.diff(by_rank, axis=0) < 0).all()
    whole, dead = (
        sum(linear_terms(fitted, np.zeros((1, M)), gains).values()) for gains in (GAINS, GAINS * [1, 1, 1, 0])
    )
    assert -np.inf < dead < whole


@pytest.mark.parametrize("spread", [0, 0.01, 1], ids=["equal", "narrow", "wide"])
def test_a_larger_residual_or_code_never_looks_more_normal(spread):
    random = np.random.default_rng(0)
    found = densities.fit(random.uniform(-1, 1, (50, LATENTS)), random.lognormal(0, spread, 50), M - LATENTS)
    lengths = np.array([0, 1e-3, 0.1, 0.5, 1, 2, 10, 1e3, 1e6, 1e15])[:, None]
    for x in (lengths * ACROSS[:, 0], lengths[4:] * ALONG[:, 2]):
        log_p = sum(linear_terms(found, x).values())
        assert np.isfinite(log_p).all()
        assert (np.diff(log_p) < 1e-3).all()
        assert (np.diff(log_p)[2:] < -1).all()


@pytest.mark.parametrize("table", [np.random.default_rng(0).uniform(-1, 1, (6, 1024)), np.eye(3), np.ones((1, 16))])
def test_spectral_normalisation(table):
    np.testing.assert_allclose(spectrally_normalised(jnp.array(table)), table / np.linalg.norm(table, 2), rtol=1e-3)
