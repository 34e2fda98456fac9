"""Every layer against timm and transformers, through a weights file as users would bring it."""

import jax
import numpy as np
import pytest
import safetensors.numpy

from repjax import RepjaxError
from repjax.nn import backbones
from tests.helpers import assert_close, needs_hub, random_weights

TIMM_NAMES = {"wide_resnet50": "wide_resnet50_2"}
MEAN, DEVIATION = np.float32([[0.485, 0.456, 0.406], [0.229, 0.224, 0.225]])


@pytest.fixture
def torch():
    torch = pytest.importorskip("torch", reason="the oracles extra is not installed")
    torch.manual_seed(0)
    with torch.no_grad():
        yield torch


def ours(name, layers, source, images):
    weights = backbones.load_weights(name, layers, source)
    with jax.default_matmul_precision("highest"):
        return jax.jit(backbones.create(name, layers).apply)({"params": weights}, images)


def pictures(torch, height, width):
    images = np.random.default_rng(0).random((2, height, width, 3), "f")
    return images, torch.tensor((images - MEAN) / DEVIATION).permute(0, 3, 1, 2)


def saved(model, folder):
    safetensors.numpy.save_file(
        {key: each.numpy() for key, each in model.state_dict().items()}, folder / "w.safetensors"
    )
    return folder / "w.safetensors"


def resnet_stages(model, x):
    x, found = model.act1(model.bn1(model.conv1(x))), {}
    found["conv1"], x = x, model.maxpool(x)
    for name in ("layer1", "layer2", "layer3", "layer4"):
        found[f"{name}.0"], found[name] = getattr(model, name)[0](x), (x := getattr(model, name)(x))
    return {name: each.permute(0, 2, 3, 1).numpy() for name, each in found.items()}


@pytest.mark.parametrize("name", ["resnet18", "resnet50", "resnet152", "wide_resnet50"])
def test_random_resnets_match_timm(torch, tmp_path, name):
    model = pytest.importorskip("timm").create_model(TIMM_NAMES.get(name, name)).eval()
    for module in model.modules():
        if isinstance(module, torch.nn.BatchNorm2d):
            for values, low, high in [(module.weight, 0.3, 0.8), (module.running_var, 0.5, 2)]:
                values.uniform_(low, high)
            for values in (module.bias, module.running_mean):
                values.normal_(0, 0.1)
    images, x = pictures(torch, 97, 130)
    expected = resnet_stages(model, x)
    assert_close(ours(name, list(expected), saved(model, tmp_path), images), expected, 1e-4)


@pytest.mark.parametrize(("name", "last"), [("vgg16", "conv5_3"), ("vgg19", "conv5_4")])
def test_random_vggs_match_timm(torch, tmp_path, name, last):
    model = pytest.importorskip("timm").create_model(name).eval()
    images, x = pictures(torch, 224, 230)
    expected = {last: model.features[:-1](x)}
    expected["pool5"] = model.features[-1](expected[last])
    expected["fc7"] = model.pre_logits(expected["pool5"])
    expected = {layer: each.permute(0, 2, 3, 1).numpy() for layer, each in expected.items()}
    assert_close(ours(name, list(expected), saved(model, tmp_path), images), expected, 1e-4)


@needs_hub
@pytest.mark.parametrize("name", ["resnet18", "resnet50"])
def test_pretrained_resnets_match_timm(torch, name):
    model = pytest.importorskip("timm").create_model(f"{name}.a1_in1k", pretrained=True).eval()
    images, x = pictures(torch, 224, 224)
    expected = resnet_stages(model, x)
    assert_close(ours(name, list(expected), None, images), expected, 1e-4)


def dinov2_layers(model, x):
    output, (rows, columns) = model(x, output_hidden_states=True), np.array(x.shape[2:]) // 14
    tokens = {"block1": output.hidden_states[1], "block9": output.hidden_states[9], "norm": output.last_hidden_state}
    grids = {name: each[:, 1:].reshape(len(x), rows, columns, -1).numpy() for name, each in tokens.items()}
    return grids | {"class_token": output.pooler_output[:, None, None].numpy()}


@needs_hub
def test_pretrained_dinov2_matches_transformers(torch):
    model = pytest.importorskip("transformers").AutoModel.from_pretrained("facebook/dinov2-small").eval()
    images, x = pictures(torch, 112, 224)
    expected = dinov2_layers(model, x)
    assert_close(ours("dinov2_small", list(expected), None, images), expected, 1e-4)


def test_random_dinov2_base_matches_transformers(torch, tmp_path):
    transformers = pytest.importorskip("transformers")
    model = transformers.Dinov2Model(transformers.Dinov2Config(image_size=518, patch_size=14)).eval()
    model.save_pretrained(tmp_path)
    images, x = pictures(torch, 56, 84)
    expected = dinov2_layers(model, x)
    assert_close(ours("dinov2_base", list(expected), tmp_path / "model.safetensors", images), expected, 1e-4)


def test_layers_past_the_last_are_neither_loaded_nor_run(weights):
    params = backbones.load_weights("resnet18", ["layer1"], weights)
    assert {name.split(".")[0] for name in params} == {"conv1", "layer1"}
    maps = backbones.create("resnet18", ["layer1"]).apply({"params": params}, np.zeros((1, 32, 32, 1), "f"))
    assert maps["layer1"].shape == (1, 8, 8, 64)


def test_wrong_names_and_files_are_explained(weights, tmp_path, monkeypatch):
    (tmp_path / "text.safetensors").write_text("no")
    for arguments, message in [
        (("resnet19",), "unknown backbone 'resnet19'; did you mean resnet18"),
        (("resnet18", ["layer5"]), "unknown resnet18 layer"),
        (("resnet18", [], tmp_path / "missing.safetensors"), "is not a file"),
        (("resnet18", [], tmp_path / "text.safetensors"), "does not hold the weights of resnet18"),
        (("dinov2_small", [], weights), "does not hold the weights of dinov2_small"),
        (("resnet50", ["conv1"], weights), "does not hold the weights of resnet50"),
        (("resnet50", ["layer1"], random_weights("wide_resnet50", tmp_path)), "another shape"),
    ]:
        with pytest.raises(RepjaxError, match=message):
            backbones.load_weights(*arguments)

    def offline(*_):
        raise ConnectionError

    monkeypatch.setattr("huggingface_hub.hf_hub_download", offline)
    with pytest.raises(RepjaxError, match=r"cannot download the weights timm/vgg19.*backbone\.weights"):
        backbones.load_weights("vgg19")
