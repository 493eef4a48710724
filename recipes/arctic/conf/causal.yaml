# No look-ahead in the network, for the least delay in live use.
also: []
train:
  model:
    encoder: {kernel: 4, lookahead: 0}
    regression:
      decoder: {kernel: 3, lookahead: 0}
