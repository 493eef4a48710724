# The time-masked Transformer. Its patches, depth, width, masks and lack of a per-day layer are the published ones.
# The other values are ours, and have not been tuned on the release.
train:
  model:
    normalise: false  # the reader z-scores each block
    smoothing: {sd: 2, taps: 9}
    input: {kind: none}
    patch: {size: 5, stride: 5}
    encoder: {kind: transformer, width: 384, layers: 5, heads: 6, window: 64, lookahead: 0, dropout: 0.3}
  augment: {masks: 20, mask_share: 0.075, noise: 0.2, offset: 0.05}
  optimiser: {lr: 0.001, warmup_steps: 500}
  steps: 50000
  batch_size: 64
  validations: 50
