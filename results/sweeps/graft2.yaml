# Each trained part at its default rate, and at three times as much.
dense.finetuning.learning_rate: [5e-5, 1.5e-4]
classifier.training.learning_rate: [1e-4, 3e-4]
