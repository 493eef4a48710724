# Every setting is listed in docs/precoss.md.
kind: precoss
# The inference scheme and the onset marker were tuned on ARCTIC's first 30 sentences.
leave_out: ["arctic_a00[012]?", arctic_a0030]
