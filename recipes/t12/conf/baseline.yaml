train:  # the published T12 PyTorch GRU
  model:
    normalise: false  # the reader z-scores each block
    smoothing: {sd: 2, taps: 20}
    input: {kind: day}
    patch: {size: 32, stride: 4, pad: false}
    encoder: {kind: gru, width: 1024, layers: 5, dropout: 0.4, bidirectional: true}
  augment: {noise: 0.8, noise_epochs: 0, offset: 0.2, shift: 0, stretch: 0, warp: 0, masks: 0}
  optimiser:
    {kind: adam, lr: 0.02, input_lr_share: 1, betas: [0.9, 0.999], eps: 0.1, weight_decay: 0.00001, clip: null,
     warmup_steps: 0, hold: 1}
  steps: 10000
  batch_size: 64
  validations: 50
