"""One browser tab on the workbench, driven as a user drives it."""

import re

from playwright.sync_api import expect

from frontend_build.browser import wait_for_sign_in
from tests.rig import wait_for

# Not localhost, so the browser treats the origin as insecure, like the tunnel's.
HOST = "lab.test"
CHROMIUM_ARGS = [f"--host-resolver-rules=MAP {HOST} 127.0.0.1"]
# An expected 404: to find out whether a turn arrived, the page requests its result.
MISSING_TURN = "404.*/v1/agent/chat/result/"

_PASTE_CATCHER = """() => {
  window.pasted = new Promise((resolve) => document.addEventListener("paste", (event) => {
    event.preventDefault();
    resolve(event.clipboardData.getData("text/plain"));
  }, { once: true }));
}"""
_SET_HIDDEN = """(value) => {
  Object.defineProperty(document, "hidden", { value, configurable: true });
  document.dispatchEvent(new Event("visibilitychange"));
}"""

expect.set_options(timeout=30_000)


def origin_of(process):
    return f"http://{HOST}:{process.port}"


class Tab:
    """Collects in `problems` every script error, CSP violation and failed request."""

    def __init__(self, context, origin):
        self.page = page = context.new_page()
        self.origin = origin
        self.problems = []
        self.requests = []
        self.other_hosts = []
        self._tolerated = []
        page.on("pageerror", lambda error: self.problems.append(f"uncaught: {error.stack or error}"))
        page.on("console", self._on_console)
        page.on("request", lambda request: self.requests.append(request))
        self.input = page.locator("#command-input")
        self.hint = page.locator("#composer-hint")
        self.turns = page.locator("article.turn")
        self.turn = self.turns.last
        self.dialog = page.get_by_role("dialog").last

    def _on_console(self, message):
        if message.type == "error":
            self.problems.append(f"{message.text} ({message.location['url']})")

    def tolerate(self, pattern, opening="Failed to load resource:"):
        """Allows a console error that the test causes on purpose. Chromium logs every failed request."""
        self._tolerated.append(re.compile(f"{opening} .*(?:{pattern})"))

    def unexpected(self):
        return [text for text in self.problems if not any(known.match(text) for known in self._tolerated)]

    def open(self, path="/"):
        self.page.goto(self.origin + path)
        return wait_for_sign_in(self.page, 30_000)

    def reload(self):
        self.page.reload()
        return wait_for_sign_in(self.page, 30_000)

    def button(self, name, within=None):
        return (within or self.page).get_by_role("button", name=name, exact=True)

    def notice(self, code):
        return self.page.locator(f'.notice[data-code="{code}"]')

    def sign_in(self, user):
        self.page.locator("[name=username]").fill(user.username)
        self.page.locator("[name=password]").fill(user.password)
        self.page.keyboard.press("Enter")
        expect(self.page.locator("body")).to_have_attribute("data-auth-state", "authenticated")

    def sign_out(self):
        # A poll may be in flight when the cookie is revoked.
        self.tolerate("401.*/v1")
        self.page.locator(".whoami-button").click()
        self.button("Sign out").click()
        expect(self.page.locator("body")).to_have_attribute("data-auth-state", "anonymous")

    def new_session(self):
        """Creates a session through the dialog, and returns its id."""
        before = self.session_id()
        self.page.get_by_role("button", name=re.compile("^(New session|新建会话)$")).first.click()
        expect(self.dialog.locator("[name=profile]").first).to_be_visible()
        self.dialog.locator("[type=submit]").click()
        expect(self.dialog).to_be_hidden()
        expect(self.page).to_have_url(re.compile(f"session=(?!{before})"))
        return self.session_id()

    def session_id(self):
        found = re.search("session=([^&]+)", self.page.evaluate("location.search"))
        return found and found[1]

    def send(self, text):
        self.input.fill(text)
        self.input.press("Enter")

    def start(self, text="long turn"):
        """Starts a turn, and returns its trace id."""
        count = self.turns.count()
        self.send(text)
        expect(self.turns).to_have_count(count + 1)
        return self.turn.get_attribute("data-trace-id")

    def ends(self, status="completed"):
        expect(self.turn).to_have_attribute("data-status", status)
        expect(self.turn.locator(".trace [data-row-id]").last).to_be_visible()
        if status == "completed":
            expect(self.turn.locator(".reply[data-row-id]")).to_be_visible()
        expect(self.page.locator(".composer")).to_have_attribute("data-mode", "turn")

    def ask(self, text, status="completed"):
        trace_id = self.start(text)
        self.ends(status)
        return trace_id

    def continue_after_eviction(self):
        """Opens the new session, and waits until it shows the turn that failed."""
        self.button("Continue in the new session").click()
        expect(self.hint).to_contain_text("sends a new turn")
        expect(self.turns).to_have_count(1)

    def copied(self, button):
        """What a button puts on the clipboard, read back by pasting it."""
        button.click()
        self.page.evaluate(_PASTE_CATCHER)
        self.page.keyboard.press("ControlOrMeta+V")
        return self.page.evaluate("window.pasted")

    def row_ids(self):
        return self.turn.locator("[data-row-id]").evaluate_all("rows => rows.map(row => row.dataset.rowId)")

    def set_hidden(self, hidden):
        """Fakes `document.hidden`, because a headless tab is never really hidden."""
        self.page.evaluate(_SET_HIDDEN, hidden)

    def until(self, condition):
        """Waits until `condition()` is true, while Playwright keeps handling routes and events."""
        return wait_for(lambda: self.page.wait_for_timeout(50) or condition(), 30)

    def deliver(self, route, edge):
        """Forwards an intercepted request to the edge, without giving the response to the page."""
        path = route.request.url.removeprefix(self.origin)
        return route.fetch(url=edge.url + path, headers={**route.request.all_headers(), "origin": edge.url})

    def lose_response(self, edge, pattern):
        """The next matching POST reaches the edge, but the page gets a connection reset as its response."""
        lost = []

        def handle(route):
            if route.request.method != "POST" or lost:
                route.fallback()
            else:
                lost.append(self.deliver(route, edge))
                route.abort("connectionreset")

        self.tolerate("net::ERR_CONNECTION_RESET")
        self.page.route(pattern, handle)

    def hold(self, pattern, method="GET"):
        """Makes matching requests hang. Returns a list that collects their Playwright routes."""
        held = []
        self.page.route(
            pattern, lambda route: held.append(route) if route.request.method == method else route.fallback()
        )
        return held

    def posted(self, path):
        """The bodies that this tab has sent to a route."""
        return [r.post_data_json for r in self.requests if r.method == "POST" and r.url == self.origin + path]
