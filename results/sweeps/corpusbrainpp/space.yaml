# Six points, none of which trains on more examples than another.
adapter.rank: [32, 8]
adapter.learning_rate: [5e-4, 1.5e-4, 1.5e-3]
