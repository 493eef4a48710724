# Simulated recordings to text on two cores. Every setting is listed in docs/recipes.md.
simulator:
  tuning: 0.19  # weak enough that about one phoneme in nine is misread, as with T15
train:
  steps: 2000  # a count, not a time limit, so that a slower machine gets the same scores
voice:
  vocoder: griffin-lim  # needs no download
  training_trials: 600  # at most, which takes every fourth
  scored_trials: 25
  regression:
    decoder: {lookahead: 8}
  train:
    steps: 900
    batch_size: 8
    validations: 3
    augment: {noise: 0.4, noise_epochs: 0, masks: 0}
