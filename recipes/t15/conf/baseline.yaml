train:  # the published T15 GRU: 44,315,177 parameters on the release's 45 sessions
  model:
    normalise: false  # the release is already z-scored
    smoothing: {sd: 2, taps: 9}
    input: {kind: day, dropout: 0.2}
    patch: {size: 14, stride: 4, pad: false}
    encoder: {kind: gru, width: 768, layers: 5, dropout: 0.4}
  augment: {noise: 1.0, noise_epochs: 0, offset: 0.2, shift: 2, stretch: 0, warp: 0, masks: 0}
  optimiser:
    {kind: adamw, lr: 0.005, input_lr_share: 1, betas: [0.9, 0.999], eps: 0.1, weight_decay: 0.001, clip: 10,
     warmup_steps: 1000, hold: 0, decay: cosine, final_lr_share: 0.02}
  steps: 120000
  batch_size: 64
  validations: 60
