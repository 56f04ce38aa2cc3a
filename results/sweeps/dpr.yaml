# About a third of the default rate, the default, and three and ten times as much.
finetuning.learning_rate: [1.5e-5, 5e-5, 1.5e-4, 5e-4]
