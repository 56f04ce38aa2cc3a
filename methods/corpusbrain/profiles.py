"""The CorpusBrain family's settings under the profiles `smoke`, `laptop` and `paper`.

docs/methods.md says where each profile departs from the paper, and how the values of `laptop` were chosen.
"""

from harness.neural.generative.backbone_settings import LAPTOP_BACKBONE, LAPTOP_FINETUNING, SMOKE_BACKBONE
from harness.neural.training.budget import LAPTOP_BUDGET
from harness.neural.training.loop import SMOKE_TRAINING, UNREGULARISED_TRAINING
from harness.settings import Overrides, flatten

BASE_SESSION: dict[str, Overrides] = {
    "smoke": {
        "backbone": SMOKE_BACKBONE,
        "pretraining_tasks": {"iss": 1, "lps": 1, "hip": 1},
        "pretraining": {**SMOKE_TRAINING, "max_steps": 8},
        "finetuning": {**SMOKE_TRAINING, "max_steps": 16},
    },
    "laptop": {
        "backbone": LAPTOP_BACKBONE,
        "pretraining_tasks": {"iss": 1, "lps": 0.05, "hip": 0.1},
        "pretraining": {**UNREGULARISED_TRAINING, "learning_rate": 7e-4, "batch_tokens": 1024, "min_steps": 20},
        "pretraining.budget": LAPTOP_BUDGET,
        "finetuning": LAPTOP_FINETUNING,
    },
}

TITLE_ENCODER: dict[str, Overrides] = {
    "smoke": {"encoder": "random:bert", "pooling": "mean"},
    "laptop": {"encoder": "sentence-transformers/all-MiniLM-L6-v2", "pooling": "mean"},
}

PROFILES: dict[str, Overrides] = {
    "smoke": {
        **BASE_SESSION["smoke"],
        "update": {"training": {**SMOKE_TRAINING, "max_steps": 2}, "held_out_pages": 8},
        "relations": {"model": "random:bert", "training": {**SMOKE_TRAINING, "max_steps": 4}},
        "rehearsal": TITLE_ENCODER["smoke"],
    },
    "laptop": {
        **BASE_SESSION["laptop"],
        "update": {"training": {**UNREGULARISED_TRAINING, "learning_rate": 1e-4, "batch_tokens": 768, "min_steps": 4}},
        "update.budget": LAPTOP_BUDGET,
        "adapter": {"learning_rate": 1.5e-4, "rank": 8},
        "pseudo_queries": {
            "fact_checking": 1,
            "entity_linking": 0.5,
            "slot_filling": 1,
            "open_domain_qa": 1,
            "generic": 1,
        },
        "relations": {
            "model": "google/bert_uncased_L-2_H-128_A-2",
            "training": {"learning_rate": 1e-3, "epochs": 8},
        },
        "rehearsal": TITLE_ENCODER["laptop"],
    },
    "paper": {"search": {"length_penalty": 1}, "rehearsal": {"clusters": 1024}, "update.training.spread": True},
}

SEQUENTIAL_PROFILES: dict[str, Overrides] = {
    **PROFILES,
    "laptop": {
        **flatten(PROFILES["laptop"]),
        "update.training.learning_rate": 3e-4,
        "update.training.batch_tokens": 1536,
    },
}
