"""Small labelled images in, a classifier out, with no pretrained weights. A residual network, finished with FE-AR.

    repjax fit --config=classify_small --data=cifar10.zip --out=run

The time and the results are in docs/fe-ar.md.
"""

from repjax.methods.fe_ar import Config


def get_config() -> Config:
    return Config.model_validate(
        {
            "batch_size": 128,
            "generator": "residual",
            "width": 24,
            "classifier": {"layers": 1, "width": 256, "dropout": 0.25},
            "augmentation": {"shift": 2, "flip": "own_outputs"},
            "optimizer": "muon",
            "weight_decay": 0.1,
            "pretraining": {"epochs": 15, "learning_rate": 8e-3, "final_rate": 2e-3, "warmup": 0.05},
            "adversarial": {"epochs": 5, "learning_rate": 2e-3, "final_rate": 0},
            "min_steps": 600,
            "loss": {"label_smoothing": 0.1},
        }
    )
