"""The server's page in headless Chromium, as a person uses it."""

import json
import os
import shutil

import pytest
from assistants import MARKUP_INTENT, MARKUP_LABEL, MARKUP_NAME, MARKUP_VALUE, PATTERNS
from selenium import webdriver
from selenium.webdriver.support.select import Select
from servers import eventually, offline, serving
from support import require, run

import plait

# The driver cannot type emoji.
PASTE = "document.querySelector('#text').select(); document.execCommand('insertText', false, arguments[0])"
SHOWN = """
const found = [...document.querySelectorAll(arguments[0])];
return found.filter((each) => each.checkVisibility()).map((each) => each.textContent);
"""
# Keeps the next reply from the page until `release` is called. That returns once the page has dealt with it.
HOLD_BACK = """
const fetchNow = fetch;
window.fetch = async (...request) => {
  window.fetch = fetchNow;
  const reply = await (await fetchNow(...request)).json();
  await new Promise((resume) => (window.release = (done) => (resume(), setTimeout(done))));
  return { ok: true, json: async () => reply };
};
"""


class Page:
    def __init__(self, browser, server):
        self.browser = browser
        browser.get_log("browser")
        browser.get(server.url)
        eventually(lambda: self.shown("#known, #sign-in"))

    def find(self, selector):
        return self.browser.find_element("css selector", selector)

    def shown(self, selector):
        return self.browser.execute_script(SHOWN, selector)

    def rows(self):
        cells, width = self.shown("th, td"), len(self.shown("th"))
        return [cells[start : start + width] for start in range(0, len(cells), width)]

    def wait_for(self, text):
        ending = json.dumps(text, ensure_ascii=False).replace("'", "'\\''")
        eventually(lambda: ending in self.find("#curl").get_property("textContent") and self.shown("#answer"))

    def enter(self, text):
        self.browser.execute_script(PASTE, text)
        self.wait_for(text)

    def choose(self, model):
        Select(self.find("#model")).select_by_visible_text(model)


@pytest.fixture(scope="module")
def browser():
    program, driver = shutil.which("chromium"), shutil.which("chromedriver")
    require(program and driver, "chromium and chromium-driver are not installed")
    options = webdriver.ChromeOptions()
    options.binary_location = program
    # Its sandbox does not start as root, or in most containers. It can reach nothing but loopback.
    only_loopback = "--no-proxy-server", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"
    for option in "--headless", "--no-sandbox", "--disable-dev-shm-usage", "--disable-gpu", *only_loopback:
        options.add_argument(option)
    options.set_capability("goog:loggingPrefs", {"browser": "ALL"})
    service = webdriver.ChromeService(driver, env=os.environ | {"LD_PRELOAD": ""})
    with webdriver.Chrome(options, service) as started:
        yield started


@pytest.fixture
def page(browser, server):
    yield Page(browser, server)
    # A script's error would be here, and so would anything that the page's policy has blocked.
    assert browser.get_log("browser") == []


def test_typing_shows_spans_values_roles_and_intents(page, served_models):
    assert set(page.shown("#known-labels li")) == {"city", "day", "dish"}
    assert set(page.shown("#known-intents li")) == set(PATTERNS)
    text = "fly from Oslo to NYC"
    page.browser.switch_to.active_element.send_keys(text)
    page.wait_for(text)
    assert page.shown("mark > *") == ["Oslo", "city · origin", "NYC", "city · destination"]
    titles, first, second = page.rows()
    assert titles == ["Label", "Text", "Value", "Role", "Confidence"]
    assert (first[:3], second[:3]) == (["city", "Oslo", "Oslo"], ["city", "NYC", "New York"])

    (expected,) = offline(served_models["assistant"], [text], "--top", 5)
    assert page.shown("#intents li bdi") == [intent["label"] for intent in expected["intents"]]
    assert page.shown("#intents .chosen bdi") == ["book"]
    shares = [float(each.strip("<>%")) / 100 for each in (first[-1], second[-1], *page.shown(".share"))]
    confidences = [each["confidence"] for each in expected["spans"] + expected["intents"]]
    assert shares == pytest.approx(confidences, abs=0.001)
    assert page.shown("[role=status]") == ["Intent: book. city: Oslo. city: New York"]

    page.enter("soup for me and rice for her")
    assert [row[3].split()[0] for row in page.rows()] == ["Group", "1", "2"]
    page.enter("hello there")
    assert page.shown("table, .note") == ["None in this sentence."]


def test_offsets_count_code_points(page):
    page.enter("🛫👩‍👩‍👧 fly from Oslo to Lima")
    assert page.shown("mark .words")[-2:] == ["Oslo", "Lima"]


def test_markup_stays_text(page):
    page.choose(MARKUP_NAME)
    eventually(lambda: page.shown("#known-labels li") == [MARKUP_LABEL])
    assert MARKUP_INTENT in page.shown("#known-intents li")
    page.enter("fly to Oslo")
    assert page.rows()[1][:3] == [MARKUP_LABEL, "Oslo", MARKUP_VALUE]
    assert page.shown("mark .label, .chosen bdi") == [MARKUP_LABEL, MARKUP_INTENT]

    text = "</textarea><img src=x onerror=\"document.title='text'\"> fly &lt;to <b>Oslo</b><!--"
    page.enter(text)
    assert page.shown("#sentence")[0].replace(MARKUP_LABEL, "") == text
    assert page.browser.find_elements("css selector", "body :is(img, b, script), main svg") == []
    assert page.browser.title == "plait"


def test_the_curl_line_gives_the_reply_that_is_shown(page, tmp_path):
    page.choose(MARKUP_NAME)
    page.enter("it's $(touch a) `touch b` '; touch c; ' \\ \"to\" Oslo!\nand $HOME")
    page.find("summary").click()
    line, reply = page.shown("pre")
    assert json.loads(run("bash", "-c", f"{line} --silent --noproxy '*'", cwd=tmp_path)) == json.loads(reply)
    assert list(tmp_path.iterdir()) == []


def test_right_to_left_text_reads_from_the_right(page):
    page.choose(MARKUP_NAME)
    page.enter("سافر إلى دبي")
    assert page.shown("mark .words") == ["دبي"]
    assert [page.find(part).value_of_css_property("direction") for part in ("#text", "#sentence")] == [
        "rtl"
    ] * 2


@pytest.mark.parametrize(
    ("model", "text", "titles", "marks"),
    [
        ("only-intents", "thank you", ["Intents"], []),
        ("only-spans", "to Lima", ["Spans"], ["Lima", "place"]),
        ("word-classes", "bees fly", [], ["bees", "NOUN", "fly", "VERB"]),
    ],
)
def test_a_model_shows_only_what_it_has(page, model, text, titles, marks):
    page.enter(text)
    page.choose(model)
    eventually(lambda: page.shown("h2") == titles)
    assert page.shown("mark > *") == marks


def test_a_late_reply_does_not_replace_a_newer_one(page):
    page.browser.execute_script(HOLD_BACK)
    page.browser.execute_script(PASTE, "fly to Oslo")
    eventually(lambda: page.browser.execute_script("return 'release' in window"))
    page.enter("fly to Lima")
    page.browser.execute_async_script("release(arguments[0])")
    assert page.shown("mark .words") == ["Lima"]


def test_it_fits_a_phone(page):
    phone = {"width": 320, "height": 640, "deviceScaleFactor": 1, "mobile": False}
    page.browser.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", phone)
    try:
        for model in "assistant", MARKUP_NAME:
            page.choose(model)
            page.enter(f"{model} fly from Oslo to {'Lima' * 40}")
            page.find("details").click()
            assert page.find("html").get_property("scrollWidth") <= phone["width"]
    finally:
        page.browser.execute_cdp_cmd("Emulation.clearDeviceMetricsOverride", {})


def test_it_asks_for_the_token_and_never_shows_it(browser, served_models):
    with serving(served_models["assistant"], token="open-sesame") as server:
        page = Page(browser, server)
        assert page.find("#token").accessible_name == "This server asks for its token"
        browser.switch_to.active_element.send_keys("guess\n")
        eventually(lambda: page.shown("[role=alert]") == ["The server did not accept that token."])
        page.find("#token").clear()
        page.find("#token").send_keys("open-sesame\n")
        eventually(lambda: page.shown("#known"))
        page.enter("fly to Oslo")
        assert page.shown("#sign-in, #model, #model-name") == ["assistant"]
        assert "sesame" not in browser.page_source + browser.current_url


def test_failures_are_told_in_words(browser, served_models):
    with serving(served_models["assistant"], "--max-body-bytes", 100, "--intent-threshold", 1) as server:
        page = Page(browser, server)
        browser.execute_script(PASTE, "far " * 50)
        assert "100" in eventually(lambda: page.shown("[role=alert]")[0])
        page.enter("zzz")
        assert page.shown("[role=alert], .chosen, #intents .note") == [
            "",
            "None reaches the server\u2019s threshold.",
        ]
        browser.set_network_conditions(offline=True, latency=0, throughput=0)
        try:
            browser.execute_script(PASTE, "anyone there?")
            assert "Is it still running?" in eventually(lambda: page.shown("[role=alert]")[0])
            assert page.shown("#answer") == []
        finally:
            browser.delete_network_conditions()


def test_coming_back_shows_the_new_model(browser, served_models, tmp_path):
    plait.load(served_models["assistant"]).save(tmp_path)
    with serving(tmp_path, logs=True) as server:
        page = Page(browser, server)
        page.enter("to Lima")
        plait.load(served_models["only-spans"]).save(tmp_path, overwrite=True)
        eventually(lambda: server.predict("to Lima")["intents"] == [])
        browser.execute_script("dispatchEvent(new Event('focus'))")
        eventually(lambda: page.shown("h2, mark .label") == ["place", "Spans"])
