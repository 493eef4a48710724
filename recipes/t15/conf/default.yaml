# Our best: the default encoder, sized to the data and the device. Every setting is listed in docs/recipes.md.
format: t15
rule: t15
submission: t15
lm:
  text: []  # add a large body of English: the prompts and the package's sentences alone make a weak model
voice:
  vocoder: griffin-lim  # docs/voice.md says how to choose HiFi-GAN
