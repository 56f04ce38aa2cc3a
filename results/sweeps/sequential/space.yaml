# Six points, none of which trains on more examples than another.
update.training.batch_tokens: [768, 1536]
update.training.learning_rate: [1e-4, 3e-5, 3e-4]
