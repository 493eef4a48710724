# Every setting is listed in docs/language-models.md.
order: 4
