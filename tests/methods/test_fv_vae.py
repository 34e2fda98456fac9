import jax
import numpy as np
import pytest
import scipy.special
import scipy.stats
from skimage.feature import fisher_vector
from sklearn.mixture import GaussianMixture
from sklearn.preprocessing import normalize

import repjax
from repjax import presets
from repjax.methods.fv_vae import descriptors, encoders
from repjax.methods.fv_vae.networks import VAE
from repjax.nn import backbones
from tests.helpers import assert_close, patterns, sliding

C, LATENTS = 12, 5


def random_descriptors(*shape, seed=0):
    x = np.random.default_rng(seed).normal(size=(*shape, C)).clip(-0.3)
    return np.float32(x / np.linalg.norm(x, axis=-1, keepdims=True))


def random_vae(signed=False, dropout=0.0):
    vae, random = VAE(C, LATENTS, 3, signed, dropout), np.random.default_rng(1)
    shapes = jax.eval_shape(vae.init, jax.random.key(0), np.zeros((1, C), "f"), np.int32(0), jax.random.key(0))
    return vae, jax.tree.map(lambda like: random.normal(0, 0.4, like.shape).astype("f"), shapes["params"])


def dense(layer, x):
    return x @ layer["kernel"].astype(float) + layer["bias"]


def latent_mean(params, x):
    return dense(params["mean"], dense(params["hidden"], x * C**0.5).clip(0))


def fit(encoder, x, **fitted):
    def sweep(function):
        return (np.asarray(function(fitted, batch)) for batch in np.array_split(x, 3))

    return fitted | encoder.fit(encoders.TrainingSet(len(x), 0, sweep))


def improved(vectors):
    return normalize(np.sign(vectors) * np.abs(vectors) ** 0.5)


@pytest.mark.parametrize("signed", [False, True])
@pytest.mark.parametrize("frames", [1, 4])
def test_the_fisher_vector_matches_the_closed_form(signed, frames):
    (vae, params), x = random_vae(signed), random_descriptors(7, frames, 9)
    z = latent_mean(params, x)
    mean = dense(params["decoder"]["output"], z)
    mean, active = (mean, 1) if signed else (mean.clip(0), mean > 0)
    residual = (mean - x * C**0.5) * active / np.exp(params["output_log_variance"])
    gradients = np.einsum("btni,btnj->btij", np.insert(z, 0, 1, axis=3), residual).reshape(7, frames, -1)
    information = np.mean(gradients**2, axis=(0, 1))
    expected = improved(np.mean(-gradients / np.sqrt(information + 1e-3 * information.mean()), axis=1))
    encoder = encoders.FisherVAE(vae)
    assert expected.shape == (7, (LATENTS + 1) * C)
    assert_close(encoder(fit(encoder, x, vae=params), x), expected, 1e-4)
    rounded = encoders.FisherVAE(vae.clone(rounded=True))
    assert_close(rounded(fit(rounded, x, vae=params), x), expected, 0.08)


def test_the_three_losses_match_scipy():
    (vae, params), x = random_vae(), random_descriptors(9)
    params["latent_log_variance"] -= 40  # so that z is its mean
    terms = vae.apply({"params": params}, x, np.int32(2), jax.random.key(0))
    z, log_variance = latent_mean(params, x), params["latent_log_variance"]
    output = scipy.stats.norm(dense(params["decoder"]["output"], z).clip(0), np.exp(params["output_log_variance"] / 2))
    expected = {
        "reconstruction": -output.logpdf(x * C**0.5).sum(axis=1),
        "kl": 0.5 * np.sum(z**2 + np.exp(log_variance) - 1 - log_variance, axis=1),
        "softmax": -scipy.special.log_softmax(dense(params["softmax"], z), axis=1)[:, 2],
    }
    assert_close(terms, expected, 1e-5)


def test_dropout_reaches_the_input_but_not_the_target():
    (vae, params), x = random_vae(dropout=0.5), random_descriptors(9)

    def terms(seed):
        return vae.apply({"params": params}, x, np.int32(0), jax.random.key(seed))

    assert not np.allclose(terms(0)["kl"], terms(1)["kl"])
    params["decoder"]["output"]["kernel"] *= 0
    np.testing.assert_array_equal(terms(0)["reconstruction"], terms(1)["reconstruction"])


def test_the_gmm_fisher_vector_matches_scikit_image():
    x, encoder = random_descriptors(6, 2, 40), encoders.FisherGMM(4)
    fitted, mixture = fit(encoder, x), GaussianMixture(4, covariance_type="diag")
    mixture.weights_, mixture.means_, mixture.covariances_ = (fitted[key] for key in ("weights", "means", "variances"))
    mixture.precisions_cholesky_ = mixture.covariances_**-0.5
    # scikit-image starts with the gradient by the weights, and negates that by the deviations.
    theirs = np.array([fisher_vector(each.reshape(-1, C) @ fitted["axes"], mixture)[4:] for each in x])
    assert_close(encoder.pool(fitted, x).reshape(6, -1), theirs * np.repeat([1, -1], 4 * C), 1e-4)
    # At a maximum of the likelihood, the gradients of the training set cancel.
    assert np.linalg.norm(theirs.mean(axis=0)) < 0.25 * np.linalg.norm(theirs, axis=1).mean()


def test_the_other_rivals_match_numpy():
    x, vlad = random_descriptors(6, 2, 10), encoders.VLAD(5)
    flat, fitted = x.reshape(6, 20, C), fit(vlad, x)
    residuals = np.zeros((6, 5, C))
    for image, descriptor in np.ndindex(6, 20):
        differences = flat[image, descriptor] - fitted["centres"]
        nearest = np.linalg.norm(differences, axis=1).argmin()
        residuals[image, nearest] += differences[nearest]
    assert_close(vlad(fitted, x), improved(normalize(residuals.reshape(30, C)).reshape(6, -1)), 1e-4)
    assert_close(encoders.Bilinear()({}, x), improved(np.array([(each.T @ each).ravel() for each in flat])), 1e-5)
    assert_close(encoders.Average()({}, x), improved(flat.mean(axis=1)), 1e-5)
    assert_close(encoders.Concatenation()({}, x), improved((x[:, 0] + x[:, 1]).reshape(6, -1)), 1e-5)


def test_the_pyramid_has_fifty_maxima_for_any_number_of_pictures(classifier):
    config = presets.resolve(classifier, {"pyramid": True, "image_size": 28})
    weights, pictures = descriptors.load_weights(config), np.random.default_rng(0).random((7, 28, 28, 3), "f")
    maps = np.asarray(config.network.apply({"params": weights}, pictures)["layer1"])
    cells = [(2, 1, 6), (3, 2, 3), (4, 3, 2), (7, 1, 1)]  # window, stride and count on a 7×7 map
    expected = [
        maps[:, row * stride :, column * stride :][:, :window, :window].max(axis=(1, 2))
        for window, stride, count in cells
        for row, column in np.ndindex(count, count)
    ]
    expected = normalize(np.stack(expected, axis=1).reshape(-1, 64)).reshape(7, 50, 64)
    assert_close(descriptors.of_pictures(config, weights, pictures)["dense"], expected, 1e-5)


@pytest.mark.parametrize("encoder", ["fv_vae", "global", "average", "concatenation", "gmm", "vlad", "bilinear"])
def test_every_encoder_learns_and_is_saved(classifier, tmp_path, encoder):
    (images, labels), (new, truth) = patterns(8, seed=0), patterns(5, seed=1)
    overrides = {"encoder": encoder, "gmm_components": 3, "vlad_centres": 4}
    repjax.fit(images, classifier, tmp_path, labels=labels, overrides=overrides)
    assert repjax.load(tmp_path).evaluate(new, labels=truth)["accuracy"] > 0.7


def test_training_lowers_every_loss_but_the_kl(classifier):
    step, state, batch = repjax.example_step(classifier)
    history = []
    for _ in range(60):
        state, metrics = step(state, batch)
        history.append(metrics)
    assert all(history[-1][name] < history[0][name] for name in ("reconstruction", "softmax"))


def test_end_to_end_training_moves_the_backbone(classifier, weights, tmp_path):
    images, labels = patterns(8, seed=0)
    repjax.fit(images, classifier, tmp_path, labels=labels, overrides={"backbone.frozen": False})
    model, before = repjax.load(tmp_path), backbones.load_weights("resnet18", ["layer1"], weights)
    changes = jax.tree.map(lambda a, b: np.abs(a - b).max(), model.variables["params"]["rgb_backbone"], before)
    assert all(0 < change < 0.01 for change in jax.tree.leaves(changes))
    assert model.evaluate(images, labels=labels)["accuracy"] == 1


def test_only_the_flow_stream_tells_left_from_right(classifier):
    def clips(seeds):
        forwards = [sliding(4, 1, 0, size=32, seed=seed) for seed in seeds]
        return forwards + [clip[::-1] for clip in forwards], ["right"] * len(seeds) + ["left"] * len(seeds)

    (train, labels), (test, truth) = clips(range(8)), clips(range(8, 14))
    overrides = {"video.frames": 4, "video.streams": "rgb+flow", "pyramid": True, "global_weight": 0.25}
    model = repjax.fit(train, classifier, labels=labels, overrides=overrides)
    assert model.evaluate(test, labels=truth)["accuracy"] == 1
    rgb, flow = np.split(model.embed(test), 2, axis=1)
    np.testing.assert_allclose(rgb[:6], rgb[6:], atol=2e-3)
    np.testing.assert_allclose([np.sum(flow**2, axis=1), 4 * np.sum(flow[:, :512] ** 2, axis=1)], 0.5, rtol=1e-4)


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        ({"backbone.name": "vgg17"}, "unknown backbone 'vgg17'"),
        ({"backbone.name": "dinov2_small", "image_size": 100}, "a multiple of 14"),
        ({"video.streams": "flow"}, "video.frames above 0"),
        ({"encoder": "vlad", "backbone.frozen": False}, "backbone.frozen must be true"),
    ],
)
def test_settings_that_cannot_work_are_explained(overrides, message):
    with pytest.raises(repjax.RepjaxError, match=message):
        presets.resolve("fv_vae_cub", overrides)
