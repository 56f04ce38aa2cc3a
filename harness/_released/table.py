"""Every released module path and name that has since changed. `forwarding.py` keeps them working."""

# An old module, and the one that now has its names. It is empty where they went several ways.
MODULES: dict[str, str] = {
    "baselines.bm25": "baselines.lexical.bm25",
    "baselines.clever": "baselines.dsi.clever",
    "baselines.docids": "baselines.dsi",
    "baselines.docids.lessons": "baselines.dsi.training_data",
    "baselines.docids.model": "baselines.dsi.model",
    "baselines.docids.page_encoder": "baselines.dsi.page_encoder",
    "baselines.docids.quantiser": "baselines.dsi.quantiser",
    "baselines.docids.regularisers": "baselines.dsi.regularisers",
    "baselines.docids.settings": "baselines.dsi.settings",
    "baselines.dpr": "baselines.dense.dpr",
    "baselines.dsipp": "baselines.dsi.dsipp",
    "baselines.ngrams": "baselines.seal",
    "baselines.ngrams.decoding": "baselines.seal.decoding",
    "baselines.ngrams.scoring": "baselines.seal.scoring",
    "baselines.ngrams.spans": "baselines.seal.spans",
    "baselines.ngrams.suffix_array": "baselines.seal.suffix_array",
    "baselines.seal": "baselines.seal.retriever",
    "baselines.title_match": "baselines.lexical.title_match",
    "baselines.two_tower": "baselines.dense.two_tower",
    "harness.arrays": "harness._support.arrays",
    "harness.cli.progress": "harness._support.progress",
    "harness.clustering": "harness._support.clustering",
    "harness.config_file": "harness._support.config_file",
    "harness.csv_file": "harness._support.csv_file",
    "harness.data.arrivals": "harness.data.readers.arrivals",
    "harness.data.demo": "harness.data.benchmarks.demo",
    "harness.data.demo.generate": "harness.data.benchmarks.demo.generate",
    "harness.data.demo.templates": "harness.data.benchmarks.demo.templates",
    "harness.data.demo.world": "harness.data.benchmarks.demo.world",
    "harness.data.fetching": "",
    "harness.data.fetching.download": "harness.data.benchmarks.download",
    "harness.data.fetching.fetch": "harness.data.benchmarks.fetch",
    "harness.data.fetching.release": "harness.data.benchmarks.kilt",
    "harness.data.fetching.triviaqa": "harness.data.benchmarks.triviaqa",
    "harness.data.kilt_records": "harness.data.readers.kilt_records",
    "harness.data.layouts": "harness.data.readers",
    "harness.data.layouts.folder": "harness.data.readers.folder",
    "harness.data.layouts.kilt": "harness.data.readers.kilt",
    "harness.data.layouts.own_documents": "harness.data.readers.document_table",
    "harness.data.layouts.own_queries": "harness.data.readers.query_tables",
    "harness.data.layouts.own_tables": "harness.data.readers.table_folder",
    "harness.data.layouts.reqa": "harness.data.readers.reqa",
    "harness.data.layouts.scan": "harness.data.readers.scan",
    "harness.data.lines": "harness._support.lines",
    "harness.data.lookup": "harness.data.prepare.lookup",
    "harness.data.page_batches": "harness.data.prepare.page_batches",
    "harness.data.prepare": "harness.data.prepare.build",
    "harness.data.prepare_pages": "harness.data.prepare.pages",
    "harness.data.prepare_queries": "harness.data.prepare.queries",
    "harness.data.source": "harness.data.readers.source",
    "harness.data.subset": "harness.data.prepare.subset",
    "harness.data.tables": "harness.data.readers.tables",
    "harness.hashing": "harness._support.hashing",
    "harness.machine": "harness._support.machine",
    "harness.neural.backbone": "harness.neural.generative.backbone",
    "harness.neural.beam": "harness.neural.generative.beam",
    "harness.neural.checkpoints": "harness.neural.training.checkpoints",
    "harness.neural.codec": "harness.neural.tokenising",
    "harness.neural.decoder": "harness.neural.fast.decoder",
    "harness.neural.docids": "harness.neural.generative.docids",
    "harness.neural.examples": "harness.neural.training.examples",
    "harness.neural.forward": "harness.neural.fast.forward",
    "harness.neural.generate": "harness.neural.generative.generate",
    "harness.neural.head": "harness.neural.fast.head",
    "harness.neural.linear": "harness.neural.fast.linear",
    "harness.neural.network": "harness.neural.fast.network",
    "harness.neural.packing": "harness.neural.fast.packing",
    "harness.neural.pairs": "harness.neural.training.pairs",
    "harness.neural.parallel": "harness.neural.training.parallel",
    "harness.neural.query_generator": "harness.neural.generative.query_generator",
    "harness.neural.search": "harness.neural.generative.search",
    "harness.neural.sparse": "harness.neural.fast.sparse",
    "harness.neural.stepping": "harness.neural.generative.stepping",
    "harness.neural.training": "harness.neural.training.loop",
    "harness.neural.trie": "harness.neural.generative.trie",
    "harness.plotting": "harness._support.plotting",
    "harness.plugins": "harness._support.plugins",
    "harness.prose": "harness.text",
    "harness.reporter": "harness._support.reporter",
    "harness.running.environment": "harness.records.environment",
    "harness.running.executors": "harness.scheduling.executors",
    "harness.running.extracts": "harness.records.extracts",
    "harness.running.finding": "harness.records.finding",
    "harness.running.jobs": "harness.scheduling.jobs",
    "harness.running.learner": "harness.running.loop",
    "harness.running.member": "",
    "harness.running.record": "harness.records.record",
    "harness.running.scoring": "harness.records.scoring",
    "harness.running.stream": "harness.running.feed",
    "harness.running.suite": "harness.scheduling.suite",
    "harness.running.suite_file": "harness.scheduling.suite_file",
    "harness.sampling": "harness.neural.training.sampling",
    "harness.storage": "harness._support.storage",
    "harness.streams": "harness._support.iteration",
    "harness.tasks": "",
    "harness.team": "harness._support.process_group",
    "harness.tracked_values": "harness.records.mlflow_values",
    "methods.adapters": "methods.corpusbrain.adapters",
    "methods.base_session": "methods.corpusbrain.base_session",
    "methods.corpusbrain": "methods.corpusbrain.retriever",
    "methods.curriculum": "methods.corpusbrain.curriculum",
    "methods.graft.lessons": "methods.graft.training_pairs",
    "methods.pretraining": "methods.corpusbrain.pretraining",
    "methods.profiles": "methods.corpusbrain.profiles",
    "methods.pseudo_queries": "methods.corpusbrain.pseudo_queries",
    "methods.rehearsal": "methods.corpusbrain.rehearsal",
    "methods.relations": "methods.corpusbrain.relations",
    "methods.settings": "methods.corpusbrain.settings",
    "methods.title_vectors": "methods.corpusbrain.title_vectors",
    "methods.variants": "methods.corpusbrain.variants",
}

# By old module, the names that were renamed or went elsewhere.
NAMES: dict[str, dict[str, str]] = {
    "baselines.clever": {
        "PUNCTUATION": "baselines.dsi.clever.SPECIAL_TOKENS",
    },
    "baselines.dense.index": {
        "require_faiss": "baselines.dense.faiss_index.require_faiss",
    },
    "baselines.docids.lessons": {
        "Lessons": "baselines.dsi.training_data.TrainingData",
    },
    "baselines.docids.quantiser": {
        "memory_bank": "baselines.dsi.memory_bank.memory_bank",
    },
    "baselines.ngrams.scoring": {
        "Clue": "baselines.seal.scoring.ScoredNgram",
    },
    "baselines.ngrams.suffix_array": {
        "Places": "baselines.seal.suffix_array.Occurrences",
    },
    "harness.cli.options": {
        "given_values": "harness._released.retired.given_values",
        "open_tracker": "harness.api.tracked.open_tracker",
        "require_folder": "harness.api.arguments.require_folder",
    },
    "harness.cli.output": {
        "console": "harness._support.console.console",
        "duration": "harness._support.console.duration",
        "score": "harness._support.console.score",
        "table_of": "harness._support.console.table_of",
    },
    "harness.cli.progress": {
        "Display": "harness._support.progress.ConsoleReporter",
    },
    "harness.cli.report": {
        "written_report": "harness.api.reporting.written_report",
    },
    "harness.cli.suite": {
        "run_entries": "harness.api.suites.run_entries",
    },
    "harness.config": {
        "PROFILES": "harness.config_values.PROFILES",
        "normal_key": "harness.config_values.normal_key",
    },
    "harness.data.catalog": {
        "Entry": "harness.data.catalog_entry.CatalogEntry",
        "demo_name": "harness.data.benchmarks.demo.named.demo_name",
    },
    "harness.data.kilt_records": {
        "Citation": "harness.data.readers.records.Citation",
        "Link": "harness.data.readers.records.Link",
        "PageRecord": "harness.data.readers.records.PageRecord",
        "QueryRecord": "harness.data.readers.records.QueryRecord",
    },
    "harness.data.layouts.own_documents": {
        "id_of": "harness.data.readers.cells.id_of",
        "is_blank": "harness.data.readers.cells.is_blank",
        "text_of": "harness.data.readers.cells.text_of",
    },
    "harness.data.layouts.own_queries": {
        "GRADED": "harness.data.account.GRADED",
    },
    "harness.data.tables": {
        "Role": "harness.data.readers.tables.ColumnRole",
        "Table": "harness.data.readers.tables.InputTable",
    },
    "harness.machine": {
        "serve_parent": "harness._support.machine.init_worker",
    },
    "harness.metrics.predictions": {
        "Prediction": "harness.exchange.prediction.Prediction",
        "evaluate_predictions": "harness.exchange.evaluation.evaluate_predictions",
        "read_predictions": "harness.exchange.kilt.read_predictions",
    },
    "harness.neural.backbone": {
        "LAPTOP_BACKBONE": "harness.neural.generative.backbone_settings.LAPTOP_BACKBONE",
        "LAPTOP_FINETUNING": "harness.neural.generative.backbone_settings.LAPTOP_FINETUNING",
        "SMOKE_BACKBONE": "harness.neural.generative.backbone_settings.SMOKE_BACKBONE",
        "Seq2SeqSettings": "harness.neural.generative.backbone_settings.Seq2SeqSettings",
    },
    "harness.neural.batching": {
        "by_length": "harness.neural.batching.map_in_length_batches",
    },
    "harness.neural.beam": {
        "Rules": "harness.neural.generative.beam.BeamConfig",
    },
    "harness.neural.codec": {
        "Codec": "harness.neural.tokenising.InputTokeniser",
    },
    "harness.neural.docids": {
        "Punctuation": "harness.neural.generative.docids.SpecialTokens",
    },
    "harness.neural.examples": {
        "joined": "harness.neural.training.examples.pack_fields",
        "parted": "harness.neural.training.examples.unpack_fields",
    },
    "harness.neural.head": {
        "Head": "harness.neural.fast.head.OutputHead",
    },
    "harness.neural.parallel": {
        "AcceleratedTeam": "harness.neural.training.parallel.AcceleratedGroup",
        "gathered": "harness.neural.training.parallel.infer_in_parallel",
        "spread": "harness.neural.training.parallel.forward_in_parallel",
    },
    "harness.neural.pretrained": {
        "Head": "harness.neural.pretrained.AutoClass",
    },
    "harness.neural.training": {
        "BRIEF": "harness.neural.training.loop.SMOKE_TRAINING",
        "Gradient": "harness.neural.training.loop.GradientRule",
        "Job": "harness.neural.training.loop.TrainingPhase",
        "Objective": "harness.neural.training.loop.Loss",
        "PLAIN": "harness.neural.training.loop.UNREGULARISED_TRAINING",
    },
    "harness.plotting": {
        "rendered": "harness._support.plotting.figure_bytes",
        "styled": "harness._support.plotting.figure_style",
    },
    "harness.plugins": {
        "source_digest": "harness._support.source_digests.source_digest",
    },
    "harness.registry": {
        "GROUP": "harness._support.plugins.METHOD_GROUP",
    },
    "harness.running.jobs": {
        "Job": "harness.scheduling.jobs.RunJob",
    },
    "harness.running.learner": {
        "Learner": "harness.running.loop.SessionLoop",
    },
    "harness.running.member": {
        "Counts": "harness._released.retired.CountingReporter",
        "Member": "harness._released.retired.Worker",
        "Order": "harness._released.retired.Command",
    },
    "harness.running.runner": {
        "StageStatus": "harness.running.status.StageStatus",
    },
    "harness.running.stream": {
        "Stream": "harness.running.feed.SessionFeed",
    },
    "harness.running.suite": {
        "Entry": "harness.scheduling.suite.SuiteEntry",
    },
    "harness.sampling": {
        "Visit": "harness.neural.training.sampling.PageSampler",
        "visits": "harness.neural.training.sampling.page_samplers",
    },
    "harness.tasks": {
        "MENTION_END": "harness.text.MENTION_END",
        "MENTION_START": "harness.text.MENTION_START",
        "RELATION_MARK": "harness.text.RELATION_MARK",
        "Span": "harness.text.Span",
        "Task": "harness.documents.Task",
        "focus_of": "harness.text.focus_of",
        "mention_span": "harness.text.mention_span",
        "subject_of": "harness.text.subject_of",
        "without_markers": "harness.text.without_markers",
    },
    "harness.team": {
        "Team": "harness._support.process_group.ProcessGroup",
    },
    "methods.graft.lessons": {
        "lessons": "methods.graft.training_pairs.training_pairs",
    },
    "reports.comparison": {
        "Ground": "reports.comparison.ComparisonKey",
    },
    "reports.drawing": {
        "look": "reports.styles.line_style",
    },
    "reports.names": {
        "PAPER_NAMES": "harness._released.retired.PAPER_NAMES",
        "paper_order": "harness._released.retired.paper_order",
    },
    "reports.table": {
        "Figure": "reports.table.Number",
    },
    "sweeps.study": {
        "Fate": "sweeps.study.TrialStatus",
        "fate_of": "sweeps.study.status_of",
    },
}

# By present module and class or function, the attributes and parameters that were renamed. A method is never
# renamed, since a subclass that overrode it would be passed by in silence.
MEMBERS: dict[str, dict[str, dict[str, str]]] = {
    "baselines.dense.encoders": {
        "DualEncoder": {
            "job": "phase",
        },
    },
    "baselines.dense.pretraining": {
        "body_first_selection": {
            "visit": "sampler",
        },
        "inverse_cloze": {
            "visit": "sampler",
        },
        "pretraining_dense_pairs": {
            "visit": "sampler",
        },
        "wiki_link_prediction": {
            "visit": "sampler",
        },
    },
    "baselines.dsi.model": {
        "DocidModel": {
            "codec": "input_tokeniser",
            "job": "phase",
        },
    },
    "baselines.seal.scoring": {
        "score_pages": {
            "clues": "ngrams",
        },
    },
    "harness.neural.generative.backbone": {
        "Backbone": {
            "codec": "input_tokeniser",
            "job": "phase",
            "punctuation": "special_tokens",
        },
    },
    "harness.neural.generative.beam": {
        "BeamConfig": {
            "punctuation": "special_tokens",
        },
        "BeamSearch": {
            "rules": "config",
        },
    },
    "harness.neural.generative.docids": {
        "Docids": {
            "punctuation": "special_tokens",
        },
        "TitleSpeller": {
            "codec": "tokeniser",
            "punctuation": "special_tokens",
        },
    },
    "harness.neural.generative.generate": {
        "generate_sequences": {
            "rules": "config",
        },
        "search_by_generate": {
            "rules": "config",
        },
    },
    "harness.neural.generative.query_generator": {
        "QueryGenerator": {
            "job": "phase",
        },
    },
    "harness.neural.generative.search": {
        "Searcher": {
            "punctuation": "special_tokens",
        },
    },
    "harness.neural.training.loop": {
        "train": {
            "job": "phase",
        },
    },
    "harness.neural.training.parallel": {
        "forward_in_parallel": {
            "team": "processes",
        },
        "infer_in_parallel": {
            "team": "processes",
        },
        "own_rows": {
            "team": "processes",
        },
        "sum_gradients": {
            "team": "processes",
        },
    },
    "harness.scheduling.executors": {
        "Executor": {
            "flying": "running",
        },
    },
    "methods.corpusbrain.pretraining": {
        "hyperlink_identifier_prediction": {
            "visit": "sampler",
        },
        "inner_sentence_selection": {
            "visit": "sampler",
        },
        "lead_paragraph_selection": {
            "visit": "sampler",
        },
        "pretraining_pairs": {
            "visit": "sampler",
        },
    },
    "methods.corpusbrain.pseudo_queries": {
        "dialogue": {
            "visit": "sampler",
        },
        "entity_linking": {
            "visit": "sampler",
        },
        "fact_checking": {
            "visit": "sampler",
        },
        "generic": {
            "visit": "sampler",
        },
        "open_domain_qa": {
            "visit": "sampler",
        },
        "slot_filling": {
            "visits": "samplers",
        },
        "task_specific_pairs": {
            "visits": "samplers",
        },
    },
    "methods.corpusbrain.relations": {
        "RelationDetector": {
            "job": "phase",
        },
    },
    "methods.graft.donors": {
        "templates_by_page": {
            "codec": "tokeniser",
        },
    },
    "methods.graft.fusion": {
        "fused": {
            "earned": "query_bonuses",
        },
    },
    "methods.graft.training_pairs": {
        "training_pairs": {
            "codec": "tokeniser",
        },
    },
    "reports.comparison": {
        "Comparison": {
            "ground": "key",
        },
    },
    "reports.rows": {
        "Row": {
            "look": "style_number",
        },
    },
    "sweeps.mirror": {
        "Mirror": {
            "fate": "status",
        },
    },
    "sweeps.study": {
        "Study": {
            "fate": "status",
        },
    },
}
