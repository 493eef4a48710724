# A 4-gram pruned to fit a small machine.
order: 4
max_mb: 100
