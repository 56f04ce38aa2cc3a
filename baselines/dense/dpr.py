"""Dense Passage Retrieval (DPR; Karpukhin et al. 2020): the dense retriever, trained with BM25's hard negatives."""

from typing import ClassVar

from baselines.dense.retriever import DenseRetriever
from harness.neural.training.loop import SMOKE_TRAINING, UNREGULARISED_TRAINING
from harness.spaces import Choice, Range


class DPR(DenseRetriever):
    """DPR: two encoders trained on R0, then frozen unless more labels come; new pages are embedded and appended."""

    display_name = "DPR"
    table_order = 30

    defaults: ClassVar = {"hard_negatives": 1}
    profiles: ClassVar = {
        "smoke": {
            "encoder": {"model": "random:bert", "pooling": "mean", "query_tokens": 64},
            "passages": {"per_page": 2, "tokens": 96},
            "finetuning": {**SMOKE_TRAINING, "max_steps": 8},
        },
        "laptop": {
            "encoder": {
                "model": "sentence-transformers/all-MiniLM-L6-v2",
                "shared": True,
                "pooling": "mean",
                "normalise": True,
                "temperature": 0.05,
                "query_tokens": 48,
                "long_query_tokens": 256,
                "short_markers": True,
            },
            "passages": {"per_page": 2, "tokens": 128, "mixed_precision": True},
            "finetuning": {**UNREGULARISED_TRAINING, "learning_rate": 5e-5, "batch_tokens": 4096},
        },
        "paper": {
            "finetuning": {"learning_rate": 1e-5, "batch_tokens": 40_000, "epochs": 40},
            "negatives_engine": "lucene",
        },
    }
    ablations: ClassVar = {
        "published": {
            "encoder": {
                "model": "facebook/dpr-ctx_encoder-multiset-base",
                "query_model": "facebook/dpr-question_encoder-multiset-base",
                "normalise": False,
                "short_markers": False,
            },
            "finetuning.epochs": 0,
        },
        "no_hard_negatives": {"hard_negatives": 0},
    }
    space: ClassVar = {"finetuning.learning_rate": Range(5e-6, 3e-4, log=True), "hard_negatives": Choice(0, 1, 2)}
    citation = """
        @inproceedings{karpukhin2020dpr,
          title = {Dense Passage Retrieval for Open-Domain Question Answering},
          author = {Karpukhin, Vladimir and Oguz, Barlas and Min, Sewon and Lewis, Patrick and Wu, Ledell and
            Edunov, Sergey and Chen, Danqi and Yih, Wen-tau},
          booktitle = {Proceedings of the 2020 Conference on Empirical Methods in Natural Language Processing (EMNLP)},
          pages = {6769--6781},
          year = {2020},
          doi = {10.18653/v1/2020.emnlp-main.550},
        }
    """
