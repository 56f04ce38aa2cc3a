# About a third of the default rate, the default, and three and ten times as much.
training.learning_rate: [3e-5, 1e-4, 3e-4, 1e-3]
