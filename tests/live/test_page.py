import http.client
import json
import shutil
from itertools import chain
from types import SimpleNamespace

import pytest
from playwright.sync_api import expect, sync_playwright

from neuro2text import InputError
from neuro2text.live import page as server
from neuro2text.live.events import Notice, Sentence
from neuro2text.live.log import SentenceLog
from neuro2text.live.pipeline import Pipeline
from neuro2text.live.run import Audience, run
from neuro2text.live.sources import Idle, Samples
from neuro2text.voice.vocoders import load_vocoder

FLAGS = "gpu quic background-networking component-update sync"
COUNT_SOUNDS = """
window.started = window.stopped = 0;
const { start, stop } = AudioBufferSourceNode.prototype;
AudioBufferSourceNode.prototype.start = function (when) { window.started++; start.call(this, when); };
AudioBufferSourceNode.prototype.stop = function () { window.stopped++; stop.call(this); };
"""
IS_PAINTED = "id => { const c = document.getElementById(id); return c.getContext('2d').getImageData(0, 0, c.width, c.height).data.some(Boolean); }"  # noqa: E501


@pytest.fixture
def live(model, decoder, tmp_path):
    audience, vocoder = Audience(), load_vocoder("griffin-lim", model.mel_definition)
    vocoder.ITERATIONS = 1
    pipeline = Pipeline(model, decoder, audience.show, vocoder=vocoder)
    page, log = server.Page(0, pipeline, audience.pause), tmp_path / "log.jsonl"
    audience.outputs += [page, SentenceLog(log)]

    def logged():
        return [json.loads(line)["text"] for line in log.read_text().splitlines()]

    def play(items):
        run(chain([Idle()], items), pipeline, audience)

    yield SimpleNamespace(audience=audience, pipeline=pipeline, page=page, play=play, logged=logged)
    page.close()


def ask(page, path, method="GET", **headers):
    connection = http.client.HTTPConnection(*page.server_address)
    connection.request(method, path, headers=headers)
    return connection.getresponse()


def test_only_its_own_page_on_this_computer_is_answered(live):
    page, home = live.page, f"/{live.page.secret}/"
    assert page.server_address[0] == "127.0.0.1"
    answer = ask(page, home)
    assert (answer.status, answer.headers["Cache-Control"]) == (200, "no-store")
    assert "frame-ancestors 'none'" in answer.headers["Content-Security-Policy"]
    assert "Access-Control-Allow-Origin" not in answer.headers
    for method, name in (("GET", ""), ("GET", "events"), ("POST", "pause")):
        assert ask(page, f"/{name}", method).status == 403
        assert ask(page, f"/wrong/{name}", method).status == 403
        assert ask(page, home + name, method, Host=f"other.invalid:{page.server_address[1]}").status == 403
        for origin in ("http://other.invalid", "null", "http://127.0.0.1"):
            assert ask(page, home + name, method, Origin=origin).status == 403
    assert ask(page, f"{home}../page.py").status == ask(page, f"{home}pause").status == 403
    assert not live.audience.paused
    with pytest.raises(InputError, match="cannot listen"):
        server.Page(page.server_address[1], live.pipeline, print)


def test_a_pause_however_short_drops_all_that_was_recorded_before_its_end(live, say):
    def source():
        yield Samples(say("we need water"), 0)
        live.audience.pause(True)
        live.audience.pause(False)
        yield Idle(stalled=True)
        yield Samples(say("i need water"), 0)  # it queued up during the pause
        yield Idle()
        yield Samples(say("i want two books"), 0)

    live.play(source())
    assert live.logged() == ["i want two books"]


def test_a_page_that_does_not_read_holds_bounded_memory(live):
    inbox = live.page.subscribe()
    for _ in range(3 * server.BACKLOG):
        live.page.show(Notice("fault"), 0)
    assert inbox.qsize() <= server.BACKLOG
    live.page.unsubscribe(inbox)


@pytest.fixture
def tab():
    if not (chromium := shutil.which("chromium")):
        pytest.skip("chromium is not on PATH")
    with sync_playwright() as playwright:
        flags = ["--no-first-run", *(f"--disable-{name}" for name in FLAGS.split())]
        yield playwright.chromium.launch(executable_path=chromium, args=flags).new_page()


def test_the_page_shows_words_plays_sound_and_obeys_pause_and_mute(live, tab, say):
    errors = []
    tab.on("pageerror", lambda error: errors.append(error))
    tab.add_init_script(COUNT_SOUNDS)
    tab.goto(live.page.url)
    expect(tab.locator("#status")).to_have_text("Listening")
    if tab.inner_text("#mute") == "Start sound":
        tab.click("#mute")
    expect(tab.locator("#mute")).to_have_text("Mute")

    live.pipeline.push(say("we need water"))
    expect(tab.locator("#current")).to_have_text("we need water")
    live.pipeline.end_sentence()
    expect(tab.locator("#sentences p")).to_have_text(["we need water"])
    expect(tab.locator("#final")).to_contain_text("ms")
    tab.evaluate("new Promise(requestAnimationFrame)")
    assert tab.evaluate(IS_PAINTED, "activity") and tab.evaluate(IS_PAINTED, "phonemes")
    assert tab.evaluate("started") > 0

    tab.click("#mute")
    sounds = tab.evaluate("started")
    live.play([Samples(say("i want water"), 0), Notice("The signal has stalled")])
    live.audience.show(Sentence("<b>bold</b>", 0, 1, "marker"))
    expect(tab.locator("#sentences p")).to_have_text(["we need water", "i want water", "<b>bold</b>"])
    expect(tab.locator("#notice")).to_have_text("The signal has stalled")
    assert tab.evaluate("started") == sounds
    tab.click("#mute")

    with tab.expect_response("**/pause"):
        tab.click("#pause")
    live.play([Samples(say("i need two books"), 0)])
    assert tab.evaluate("started") == sounds
    tab.reload()
    expect(tab.locator("#status")).to_have_text("Paused")
    assert not {"water", "books"} & set(tab.inner_text("body").split())
    tab.click("#pause")
    expect(tab.locator("#status")).to_have_text("Listening")
    live.play([Samples(say("we want water"), 0)])
    expect(tab.locator("#sentences p")).to_have_text(["we want water"])
    assert live.logged() == ["we need water", "i want water", "<b>bold</b>", "we want water"]
    assert not errors
