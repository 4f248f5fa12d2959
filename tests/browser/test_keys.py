import pytest
from playwright.sync_api import expect

pytestmark = pytest.mark.browser


@pytest.fixture
def works(demo, chromium):
    """Tests whether a key is accepted. It uses the public route, whose response the edge does not cache."""
    with chromium.new_context() as bare:
        yield lambda key: bare.request.get(f"{demo.url}/auth/session", headers={"X-Api-Key": key}).json()[
            "authenticated"
        ]


def test_the_default_key_is_masked_and_can_be_seen_again_and_regenerated(signed_in, user, works):
    tab = signed_in
    card = tab.page.locator(".key").first
    for _ in range(2):
        tab.open("/?panel=keys")
        expect(card).to_contain_text(user.api_key[:12])
        assert user.api_key[:13] not in tab.page.content()
        tab.button("Show the key").click()
        expect(card).to_contain_text(user.api_key)

    tab.button("Regenerate").click()
    tab.button("Regenerate", tab.dialog).click()
    expect(card).not_to_contain_text(user.api_key)
    assert works(tab.copied(tab.button("Copy the key")))
    assert not works(user.api_key)
    assert "hwl_live_" not in tab.page.evaluate("JSON.stringify(localStorage)")


def test_a_new_key_is_shown_once_and_is_revoked_only_when_confirmed(signed_in, works):
    tab = signed_in
    tab.button("API keys").click()
    tab.page.get_by_label("Name of a new key").fill("台架 <ci>")
    tab.page.keyboard.press("Enter")
    card = tab.page.locator(".key", has_text="台架 <ci>")
    key = tab.copied(tab.button("Copy the key", card))

    tab.reload()
    tab.button("Revoke", card).click()
    expect(tab.button("Copy the key", card)).to_have_count(0)
    tab.page.keyboard.press("Escape")
    assert works(key)
    tab.button("Revoke", card).click()
    tab.button("Revoke", tab.dialog).click()
    expect(card).to_contain_text("Revoked")
    assert not works(key)
