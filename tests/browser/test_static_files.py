"""Another application's static files, as Chromium asks for them."""

import wave

import pytest
from playwright.sync_api import expect

from tests.browser.tab import origin_of
from tests.rig import Serve

pytestmark = pytest.mark.browser

_SEEK = """async () => {
  const player = document.querySelector("video");
  const next = (name) => new Promise((resolve, reject) => {
    player.addEventListener(name, resolve);
    player.onerror = () => reject(player.error.message);
  });
  player.src = "/long.wav";
  await next("loadedmetadata");
  player.currentTime = 500;
  await next("seeked");
  return player.currentTime;
}"""


@pytest.fixture(params=["plain HTTP", "a secure context"])
def site(request, running, demo, tmp_path, new_tab):
    (folder := tmp_path / "site").mkdir()
    (folder / "index.html").write_text('<title>Site</title><link rel="icon" href="data:,"><video></video>')
    # Sound seeks as video does, and needs no encoder.
    with wave.open(str(folder / "long.wav"), "wb") as sound:
        sound.setparams((1, 2, 8000, 0, "NONE", ""))
        sound.writeframes(bytes(600 * 16000))
    edge = running(Serve(demo.url, "--static", folder))
    return new_tab(origin_of(edge) if request.param == "plain HTTP" else edge.url)


def test_a_player_can_seek(site):
    site.page.goto(site.origin)
    assert site.page.evaluate(_SEEK) == 500


def test_a_deep_link_opens_and_a_missing_picture_or_script_does_not_get_the_page(site):
    site.tolerate("404")
    site.tolerate("jane.doe", opening="Refused to execute script")
    site.page.goto(f"{site.origin}/users/jane.doe")
    expect(site.page).to_have_title("Site")
    for tag, path in (("script", "/users/jane.doe"), ("img", "/avatars/7")):
        with site.page.expect_response(f"**{path}") as loaded:
            add = "([tag, src]) => document.body.append(Object.assign(document.createElement(tag), { src }))"
            site.page.evaluate(add, [tag, path])
        assert loaded.value.status == 404
