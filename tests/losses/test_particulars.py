import jax
import jax.numpy as jnp
import numpy as np
import pytest

from repjax import losses
from tests.helpers import python


def test_import_adds_nothing_to_jax_and_chex():
    script = """
import sys, jax, chex
from absl import flags
from jax._src import xla_bridge
packages, defined = {name.split(".")[0] for name in sys.modules}, set(flags.FLAGS)
import repjax.losses
added = {name.split(".")[0] for name in sys.modules} - packages - sys.stdlib_module_names
print(added, set(flags.FLAGS) - defined, xla_bridge.backends_are_initialized())
"""
    assert python("-c", script).strip() == "{'repjax'} set() False"


def test_a_column_of_logits_gives_one_value_per_example():
    assert losses.discriminator_loss(jnp.zeros((3, 1)), jnp.zeros((3, 1))).shape == (3,)
    with pytest.raises(AssertionError):
        losses.generator_loss(jnp.zeros((3, 2)))


def test_bytes_do_not_wrap_around():
    assert losses.context_loss(np.uint8([[0]]), np.uint8([[255]])) == 255


def test_a_perfect_reconstruction_is_not_pushed_away():
    x = jnp.ones((1, 4))
    assert not jax.grad(lambda reconstruction: losses.context_loss(x, reconstruction).sum())(x).any()


@pytest.mark.parametrize("shared", [0.3, np.full(4, 0.3, "f")])
def test_a_variance_may_be_shared(shared):
    x, full = np.arange(8.0).reshape(2, 4), np.full((2, 4), 0.3)
    np.testing.assert_allclose(losses.gaussian_nll(x, 0 * x, shared), losses.gaussian_nll(x, 0 * x, full), rtol=1e-6)
    np.testing.assert_allclose(losses.gaussian_kl(x, shared), losses.gaussian_kl(x, full), rtol=1e-6)


@pytest.mark.parametrize("divergence", [losses.total_variation, losses.kl_divergence, losses.js_divergence])
def test_a_class_masked_with_minus_infinity_is_ignored(divergence):
    a, b = jnp.array([[1.0, 2.0, -jnp.inf]]), jnp.array([[0.5, -1.0, -jnp.inf]])
    np.testing.assert_allclose(divergence(a, b), divergence(a[:, :2], b[:, :2]), rtol=1e-6)


def test_a_label_out_of_range_is_not_taken_for_another():
    values = losses.cross_entropy(jnp.zeros((3, 2)), jnp.array([1, -1, 2]))
    np.testing.assert_allclose(values, [np.log(2), np.nan, np.nan])
    with pytest.raises(AssertionError, match="integers"):
        losses.cross_entropy(jnp.zeros((1, 2)), jnp.array([1.0]))
