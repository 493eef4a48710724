# A real voice from simulated signals. Every setting is listed in docs/voice.md.
kind: voice
vocoder: griffin-lim  # needs no download
train:
  steps: 1800  # a count, not a time limit, so that a slower machine gets the same scores
  model:  # So few sentences are soon learned by heart: hence the narrow input, short kernels, dropout and noise.
    input: {width: 40}
    patch: {stride: 2}  # 40 ms
    encoder: {kernel: 3, lookahead: 6, dropout: 0.15}
    regression:
      decoder: {kernel: 2, lookahead: 6, dropout: 0.1}
  augment: {noise: 1.0, noise_epochs: 20, offset: 0.2, masks: 2}
  optimiser: {lr: 0.007, weight_decay: 0.25}
