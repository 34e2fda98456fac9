"""FE-AR's adversarial step in PyTorch: as Algorithm 1 reads, and tuned. Crops and flips are left to a loader."""

import math

import torch
from torch import Tensor, nn
from torch.nn import functional

from repjax.methods.fe_ar.config import STAGES, Config


def jensen_shannon(first: Tensor, second: Tensor) -> Tensor:
    log_p, log_q = first.log_softmax(1), second.log_softmax(1)
    log_m = torch.logaddexp(log_p, log_q) - math.log(2)
    return sum(functional.kl_div(log_m, each, reduction="batchmean", log_target=True) for each in (log_p, log_q)) / 2  # type: ignore[return-value]


class FeAr:
    """For colour images. Tuned, it makes one pass of G, and uses channels-last and fused Adam."""

    def __init__(self, config: Config, classes: int, *, tuned: bool, device: str) -> None:
        self.tuned, channels, (depths, shares) = tuned, 3, STAGES[config.generator]
        layers: list[nn.Module] = []
        for depth, share in zip(depths, shares, strict=True):
            for _ in range(depth):
                width = config.width * share
                layers += [nn.Conv2d(channels, width, 3, padding=1, bias=False), nn.BatchNorm2d(width), nn.ReLU(True)]
                channels = width
            # Pooling before the ReLU gives the same for less.
            layers.insert(len(layers) - tuned, nn.MaxPool2d(2))
        self.generator = nn.Sequential(*layers).to(device)
        if tuned:
            self.generator.to(memory_format=torch.channels_last)
        layers, inputs = [], channels * (config.crop // 2 ** len(depths)) ** 2
        for _ in range(config.classifier.layers):
            layers += [nn.Linear(inputs, config.hidden_width), nn.ReLU(True), nn.Dropout(config.classifier.dropout)]
            inputs = config.hidden_width
        self.classifier = nn.Sequential(*layers, nn.Linear(inputs, classes)).to(device)
        self.optimizers = {
            network: torch.optim.Adam(network.parameters(), config.adversarial.learning_rate, fused=tuned or None)
            for network in (self.classifier, self.generator)
        }

    def step(self, x: Tensor, labels: Tensor) -> Tensor:
        """Each of the two updates evaluates its own equation on the images, with the other network fixed."""
        with torch.set_grad_enabled(self.tuned):
            features = self._features(x)
        self._descend(self.classifier, self._loss(features.detach(), labels, -1))
        loss = self._loss(features if self.tuned else self._features(x), labels, 1)
        self._descend(self.generator, loss)
        return loss.detach()

    def _features(self, x: Tensor) -> Tensor:
        layout = torch.channels_last if self.tuned else torch.contiguous_format
        return self.generator((2 * x - 1).contiguous(memory_format=layout)).permute(0, 2, 3, 1).flatten(1)

    def _loss(self, features: Tensor, labels: Tensor, sign: int) -> Tensor:
        first, second = self.classifier(features), self.classifier(features)
        supervised = (functional.cross_entropy(first, labels) + functional.cross_entropy(second, labels)) / 2
        return supervised + sign * jensen_shannon(first, second)

    def _descend(self, network: nn.Sequential, loss: Tensor) -> None:
        self.optimizers[network].zero_grad()
        loss.backward(inputs=list(network.parameters()))
        self.optimizers[network].step()
