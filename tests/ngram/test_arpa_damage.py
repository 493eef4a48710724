import random

import numpy as np

from neuro2text.errors import InputError
from neuro2text.ngram.arpa import read_arpa, write_arpa

ARPA = """\\data\\
ngram 1=5
ngram 2=3
ngram 3=1

\\1-grams:
-99\t<s>\t-0.3
-0.7\t</s>
-2\t<unk>
-0.5\ta\t-0.2
-0.6\tb\t-0.1

\\2-grams:
-0.2\t<s> a\t-0.4
-0.3\ta b\t-0.5
-0.1\tb </s>

\\3-grams:
-0.05\t<s> a b

\\end\\
"""


def test_any_damage_gives_an_error_or_a_model_that_survives_being_written(tmp_path):
    generator, path, read = random.Random(0), tmp_path / "lm.arpa", 0
    for _ in range(300):
        start = generator.randrange(len(ARPA))
        patch = generator.choice(["", "a", "b", "0", "7", "-", " ", "\n", "nan", "inf", "\\2-grams:\n", "ngram 9=0\n"])
        path.write_text(ARPA[:start] + patch + ARPA[start + generator.choice([0, 1, 1, 9]) :])
        try:
            words, ngram = read_arpa(path)
        except InputError:
            continue
        read += 1
        assert np.isfinite(ngram.log_prob).all() and np.isfinite(ngram.backoff).all()
        write_arpa(words, ngram, path)
        again_words, again = read_arpa(path)
        assert again_words == words
        assert all(np.array_equal(first, second) for first, second in zip(ngram, again, strict=True))
    assert 30 < read < 270
