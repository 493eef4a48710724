# No look-ahead in the network, for the least delay in live use.
also: []
train:
  model:
    encoder: {lookahead: 0}
    regression:
      decoder: {lookahead: 0}
