import numpy as np
import pytest
import torch
from transformers import ByT5Tokenizer, GPT2Config, GPT2LMHeadModel

from neuro2text import Decoder, InputError, Model, Trial
from neuro2text.adaptation.recalibrator import Recalibrator
from neuro2text.corpus.info import CorpusInfo
from neuro2text.corpus.store import write_corpus
from neuro2text.eeg.config import DetectorConfig
from neuro2text.eeg.detector import train_detector
from neuro2text.features.raw_config import RawSpec
from neuro2text.live import pipeline as limits
from neuro2text.live.events import Notice, Sentence, Sound, Step
from neuro2text.live.faults import Gaps
from neuro2text.live.pipeline import Pipeline
from neuro2text.live.tally import Tally
from neuro2text.models.config import ModelSpec
from neuro2text.rescoring.rescorer import Rescorer
from neuro2text.text.tokens import BLANK, SIL, TOKENS
from neuro2text.voice.vocoders import load_vocoder


def events_of(model, decoder, *sentences, **options):
    """Each sentence is a list of chunks, and ends with a marker."""
    events = []
    pipeline = Pipeline(model, decoder, events.append, **options)
    for chunks in sentences:
        for chunk in chunks:
            pipeline.push(chunk)
            pipeline.spare_moment()
        pipeline.end_sentence()
    return events


def only(kind, events):
    return [event for event in events if isinstance(event, kind)]


def texts(events):
    return [sentence.text for sentence in only(Sentence, events) if sentence.text]


@pytest.mark.parametrize("seed", range(8))
def test_text_and_mel_equal_the_offline_ones_for_every_chunking(model, decoder, say, seed):
    cuts, noise = np.random.default_rng(seed).integers(150, size=3 * seed).tolist(), [0.1, 1.5][seed % 2]
    signal = np.vstack([say("we need water", 0.8, noise), say("i want two books", noise=noise)])[:-1]
    vocoder = load_vocoder("griffin-lim", model.mel_definition)
    vocoder.ITERATIONS = 1
    events = events_of(model, decoder, np.split(signal, sorted(cuts)), silence=0.5, vocoder=vocoder)
    spans = [signal[round(50 * one.start) : round(50 * one.end)] for one in only(Sentence, events)]
    np.testing.assert_array_equal(np.vstack(spans), signal)
    assert [one.text for one in only(Sentence, events)] == [decoder.decode(model.log_probs(x)).text for x in spans]
    mel = np.vstack([step.mel for step in only(Step, events)])
    np.testing.assert_allclose(mel, np.vstack([model.mel(span) for span in spans]), atol=1e-3)
    assert sum(len(sound.samples) for sound in only(Sound, events)) == len(mel) * model.mel_definition.hop


def test_a_silence_ends_a_sentence_and_words_show_before_it(model, decoder, say):
    events = events_of(model, decoder, [say("we need water", 1), say("i want two books")], silence=0.6)
    assert [(one.text, one.cause) for one in only(Sentence, events)] == [
        ("we need water", "silence"),
        ("i want two books", "marker"),
    ]
    assert ["we", "need"] in [step.words for step in only(Step, events)]


def test_the_search_revises_shown_words_and_never_stable_ones(model, decoder, say):
    tally = Tally()
    for event in events_of(model, decoder, *([say("we want two books", noise=noise)] for noise in (1, 1.3, 1.6, 2))):
        tally.show(event, 0)
    assert tally.revised > 0
    assert tally.stable > 4
    assert tally.stable_revised == 0


def test_the_tally_counts_words_that_leave():
    tally = Tally()
    for words, stable in ((["we"], 0), (["he", "need"], 1), (["he", "need", "water"], 2)):
        tally.show(Step(0, words, stable, None, None, None, 0.001), 0)
    tally.show(Sentence("he needs water", 0, 1, "marker"), 0.01)
    assert (tally.shown, tally.revised, tally.stable, tally.stable_revised) == (5, 2, 2, 1)


def test_a_long_rest_is_forgotten_and_endless_speech_is_cut(model, decoder, say, monkeypatch):
    monkeypatch.setattr(limits, "IDLE_SECONDS", 2)
    monkeypatch.setattr(limits, "LONGEST_SECONDS", 4)
    for rest in (4.92, 5.0, 5.4):  # speech starts just before, at and after a restart
        (sentence,) = only(Sentence, events_of(model, decoder, [say("", rest), say("we need water")]))
        assert sentence.text == "we need water"
        assert rest - 2 <= sentence.start <= rest
    events = events_of(model, decoder, [say("we need water")] * 5)
    assert [one.cause for one in only(Sentence, events)] == ["length", "marker"]
    assert "limit of 4 s" in only(Notice, events)[0].text


@pytest.mark.parametrize("value", [np.nan, np.inf, 1e300])
def test_bad_values_are_reported_once_and_decoding_goes_on(model, decoder, say, value):
    signal = say("we need water", rest=2).astype(np.float64)
    signal[:40, 5], signal[60:64] = value, value
    events = events_of(model, decoder, np.split(signal, [7, 61]))
    assert texts(events) == ["we need water"]
    first, second = only(Notice, events)
    assert "1 of 41 channels" in first.text
    assert f"{40 + 4 * 41} values" in second.text


@pytest.mark.parametrize(("jitter", "lost"), [(0, 0), (0, 1), (0.06, 0), (0.06, 20)])
def test_dropped_samples_are_told_from_late_ones(jitter, lost):
    generator = np.random.default_rng(0)
    late = generator.exponential(jitter, 3000) * (generator.random(3000) < 0.1)
    stamps = np.delete(np.maximum.accumulate(np.arange(3000) / 50 + late), range(777, 777 + lost))
    gaps = Gaps(50)
    assert sum(gaps.dropped(chunk) for chunk in np.array_split(stamps, 411)) == lost


def test_recalibration_between_sentences_equals_the_offline_kind(model, decoder, say):
    signals = [np.roll(say(text), 1, 0) + 0.2 for text in ("we need water", "i want two books", "i need water")]
    offline = Recalibrator(model, "today")
    wanted = [offline.decode_and_learn(Trial("", signal, 50, session="today"), decoder) for signal in signals]
    events = []
    pipeline = Pipeline(model, decoder, events.append, session="today", recalibrate=True)
    for signal in signals:
        pipeline.push(signal)
        pipeline.end_sentence()
    assert texts(events) == wanted
    assert (pipeline.model.sessions, model.sessions) == (["day", "today"], ["day"])
    learned = pipeline.model.network.input_layer.session_weight[1]
    assert learned.any()
    assert learned.equal(offline.model.network.input_layer.session_weight[1])


def test_recalibration_recovers_features_that_the_model_cannot_read_at_all(model, decoder, say):
    signals = [[say([*TOKENS[1:]]) - 50], [say("we need water") - 50]]
    assert texts(events_of(model, decoder, *signals))[-1:] != ["we need water"]
    assert texts(events_of(model, decoder, *signals, session="today", recalibrate=True))[-1] == "we need water"


def test_a_running_zscore_undoes_each_channel_s_offset_and_gain(model, decoder, say):
    generator, signal = np.random.default_rng(0), say("we need water")
    offset, gain = generator.normal(50, 20, 41), generator.uniform(1, 9, 41)
    background = np.vstack([say([*TOKENS[1:]])] * 3)
    shifted = [[offset + gain * background], [offset + gain * signal]]
    assert texts(events_of(model, decoder, *shifted, zscore=20))[-1] == "we need water"
    assert texts(events_of(model, decoder, *shifted))[-1:] != ["we need water"]


@pytest.fixture(scope="module")
def raw_model():
    """Reads a phoneme where its first channel is loud, on the scale of a day when rest had an SD of 1."""
    raw = RawSpec(rate=250, channels=tuple("abcd"), notches=(50,), bands=((13, 30), (30, 70)), hop=5)
    sizes = {"input": {"kind": "none"}, "patch": {"size": 4, "stride": 4}, "smoothing": {"taps": 3}}
    sizes["encoder"] = {"width": 8, "layers": 1, "dropout": 0, "lookahead": 1}
    torch.manual_seed(0)
    model = Model(
        ModelSpec(rate=50, channels=raw.feature_names, sessions=("day",), tokens=TOKENS, model=sizes, raw=raw)
    )
    model = model.with_session("day", [Trial("", burst(seed), 250) for seed in range(3)])
    embedding, output = model.network.encoder.embedding[0], model.network.head.output
    with torch.no_grad():
        for parameter in (*embedding.parameters(), *output.parameters()):
            parameter.zero_()
        embedding.weight[0, 4::12], embedding.bias[0], embedding.bias[1] = 10, -20, 30
        output.weight[1, 0], output.bias[0], output.bias[2:] = 9, 0, -30
    return model


def burst(seed, rest=1):
    """A second of speech between two rests."""
    signal = np.random.default_rng(seed).normal(size=(250 * (1 + 2 * rest), 4)).astype(np.float32)
    signal[250 * rest : 250 * (rest + 1), 0] *= 8
    return signal


def spoken_seconds(events):
    """For each sentence, how long the raw model read its phoneme."""
    seconds = [0]
    for event in events:
        if isinstance(event, Step):
            seconds[-1] += 0.08 * (event.log_probs.argmax(1) == 1).sum()
        elif isinstance(event, Sentence):
            seconds.append(0)
    return seconds[:-1]


@pytest.mark.parametrize("gain", [1e-3, 8])
@pytest.mark.parametrize("options", [{}, {"session": "today", "recalibrate": True}])
def test_a_new_raw_day_is_scaled_by_its_earlier_sentences(raw_model, decoder, gain, options):
    day = [[gain * burst(seed)] for seed in (5, 6, 7)]
    stored = spoken_seconds(events_of(raw_model, decoder, *day, calibrate=False))
    assert all(abs(seconds - 1) > 0.9 for seconds in stored)
    assert spoken_seconds(events_of(raw_model, decoder, *day, session="day")) == stored
    first, *later = spoken_seconds(events_of(raw_model, decoder, *day, [burst(8)[:2]], **options))[:3]
    assert first == stored[0]
    assert later == pytest.approx([1, 1], abs=0.2)


def test_a_scaled_sentence_equals_offline_decoding_with_the_earlier_ones_statistics(raw_model, decoder):
    first, second = 8 * burst(5), 8 * burst(6)
    events = events_of(raw_model, decoder, [first], np.array_split(second, 17), session="today")
    wanted = raw_model.with_session("today", [Trial("", first, 250)]).log_probs(second, "today")
    np.testing.assert_allclose(
        np.vstack([one.log_probs for one in only(Step, events)])[-len(wanted) :], wanted, atol=1e-3
    )
    assert "scaled by its own signal" in only(Notice, events)[0].text


@pytest.mark.parametrize("gain", [1e-3, 1e3])
def test_a_stream_in_other_units_recovers_without_a_marker(raw_model, decoder, gain):
    signal = gain * np.vstack([np.zeros((1300, 4)), *(burst(seed) for seed in range(5, 10))])
    events = events_of(raw_model, decoder, [signal], silence=1.5)
    assert "far from the model's scale" in only(Notice, events)[1].text
    spoken = [step.log_probs.argmax(1) == 1 for step in only(Step, events) if step.time > len(signal) / 250 - 6]
    assert 0.08 * np.concatenate(spoken).sum() == pytest.approx(2, abs=0.4)


def test_long_rests_and_lost_signal_do_not_spoil_a_steady_raw_day(raw_model, decoder):
    broken = burst(5)
    broken[500:] = np.nan
    rest = np.random.default_rng(0).normal(size=(250 * 22, 4))
    events = events_of(raw_model, decoder, [rest], [burst(6, rest=9)], [broken], [burst(7, 2)], [burst(8, 2)])
    assert spoken_seconds(events) == pytest.approx([0, 1, 1, 1, 1], abs=0.25)


def test_a_detector_ends_the_sentences_of_a_raw_signal(raw_model, decoder, tmp_path):
    generator, model, channels = np.random.default_rng(0), raw_model, raw_model.spec.raw.channels

    def record(seconds, speaking):
        return generator.normal(size=(250 * seconds, 4)).astype(np.float32) * [1 + 4 * speaking, 1, 1, 1] + 500

    trials = [
        Trial(str(index), record(2, index % 2), 250, start=2 * index, condition=("rest", "overt")[index % 2])
        for index in range(24)
    ]
    detector = train_detector(write_corpus(trials, tmp_path, CorpusInfo(channels=channels)), DetectorConfig())
    signal = np.vstack([record(2, speaking) for speaking in (0, 1, 0, 1, 0)]).astype(np.float32)
    events = events_of(model, decoder, np.array_split(signal, 77), detector=detector, session="day")
    sentences = only(Sentence, events)
    assert [one.cause for one in sentences] == ["detector", "detector", "marker"]
    assert 4 < sentences[0].end < 5.5 and 8 < sentences[1].end < 9.5
    offline = [model.log_probs(signal[round(250 * one.start) : round(250 * one.end)]) for one in sentences]
    np.testing.assert_allclose(
        np.vstack([step.log_probs for step in only(Step, events)]), np.vstack(offline), atol=1e-4
    )


def test_a_model_with_only_a_voice_speaks(model, say):
    spec = model.spec.model_dump()
    mute = Model(ModelSpec.model_validate(spec | {"tokens": (), "model": spec["model"] | {"head": {"kind": "none"}}}))
    events = events_of(mute, None, [signal := say("i")], vocoder=load_vocoder("griffin-lim", mute.mel_definition))
    assert sum(len(sound.samples) for sound in only(Sound, events)) == 256 * len(mute.mel(signal))


def test_a_character_model_needs_no_search(make_reader, say):
    tokens = (BLANK, SIL, *"abcdefghi")
    model = make_reader(tokens, head={"units": "characters"})
    events = events_of(model, None, [say(["h", "i", SIL, "d", "a", "d"], tokens=tokens)])
    assert texts(events) == ["hi dad"]
    assert {tuple(step.words) for step in only(Step, events)} == {(), ("hi",)}


def test_an_unknown_session_is_reported_and_a_misshapen_chunk_refused(model, decoder, say):
    (notice,) = only(Notice, events_of(model, decoder, [say("we need water")] * 2, session="later"))
    assert "session later" in notice.text
    with pytest.raises(InputError, match=r"not numbers of \(frames, 41\)"):
        events_of(model, decoder, [say("i want water").T])


def test_the_rescorer_settles_the_text_as_it_does_offline(folder, model, say):
    torch.manual_seed(0)
    network = GPT2LMHeadModel(GPT2Config(vocab_size=384, n_embd=16, n_layer=1, n_head=2, initializer_range=0.5))
    rescorer = Rescorer(network.eval(), ByT5Tokenizer())
    decoder = Decoder.load(folder / "lm", rescorer=rescorer).with_settings(rescoring={"context": 1})
    signals = [say(text, noise=1.6) for text in ("we need water", "i want two books", "i need water")]
    events = events_of(model, decoder, *(np.array_split(signal, 12) for signal in signals))
    offline = decoder.decode_batch(list(map(model.log_probs, signals)))
    assert texts(events) == [result.text for result in offline] != [result.first_pass_text for result in offline]
    stream = decoder.stream()
    for frame in model.log_probs(signals[0]):
        stream.push(frame[None])
        stream.anticipate()
    found, wanted = stream.finish().ranked, offline[0].ranked
    assert found.texts == wanted.texts
    np.testing.assert_allclose(found.matrix(), wanted.matrix(), atol=1e-2)
