"""Finding and starting Chromium, the layout check, and `python -m frontend_build doctor`."""

import functools
import json
import os
import socket
import subprocess
import sys
import threading
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest

from frontend_build import browser as launcher
from frontend_build.browser import LayoutWrong, NoBrowser, candidates, check_layout, launch_chromium

ROOT = Path(__file__).parents[2]


def program(path):
    path.write_text("#!/bin/sh\nexit 1\n")
    path.chmod(0o755)
    return str(path)


def doctor(*flags, **variables):
    command = [sys.executable, "-m", "frontend_build", "doctor", *flags]
    done = subprocess.run(command, cwd=ROOT, env=os.environ | variables, capture_output=True, text=True)
    report = json.loads(done.stdout)
    assert done.returncode == (not report["ok"])
    return report


def test_variables_come_first_then_the_system_then_the_cache(tmp_path, monkeypatch):
    assert launcher.SYSTEM_PROGRAMS[0] == "/snap/bin/chromium"
    snap, apt = program(tmp_path / "snap"), program(tmp_path / "chromium")
    monkeypatch.setattr(launcher, "SYSTEM_PROGRAMS", (snap, *launcher.SYSTEM_PROGRAMS[1:]))
    environment = {
        "CHROMIUM_PATH": "c",
        "PLAYWRIGHT_CHROMIUM_EXECUTABLE_PATH": "b",
        "HWLAB_PLAYWRIGHT_CHROMIUM": "a",
        "PATH": str(tmp_path),
    }
    assert [name for _, name in candidates(environment, "cache")] == ["a", "b", "c", snap, apt, "cache"]


@pytest.mark.browser
def test_no_browser_says_what_was_tried(tmp_path, monkeypatch):
    monkeypatch.setattr(launcher, "VARIABLES", launcher.VARIABLES[:1])
    monkeypatch.setattr(launcher, "SYSTEM_PROGRAMS", ())
    monkeypatch.setenv("PLAYWRIGHT_BROWSERS_PATH", str(tmp_path))
    monkeypatch.setenv("HWLAB_PLAYWRIGHT_CHROMIUM", program(tmp_path / "broken"))
    with pytest.raises(NoBrowser, match=r"broken did not start.*playwright-cache"), launch_chromium():
        pass


@pytest.mark.browser
def test_the_doctor_reports_a_skipped_browser():
    fallback = doctor(HWLAB_PLAYWRIGHT_CHROMIUM="/no/such/chromium")
    assert (fallback["failureCode"], fallback["remediation"]) == (None, None)
    assert fallback["browser"]["fallbackUsed"]
    assert Path(fallback["playwrightPackageSource"]).is_file()
    chosen = doctor(HWLAB_PLAYWRIGHT_CHROMIUM=fallback["browser"]["executablePath"])["browser"]
    assert (chosen["browserSource"], chosen["fallbackUsed"]) == ("HWLAB_PLAYWRIGHT_CHROMIUM", False)


def test_the_doctor_reports_a_missing_playwright(tmp_path):
    # Python treats None in sys.modules as a package that cannot be imported.
    (tmp_path / "sitecustomize.py").write_text("import sys; sys.modules['playwright'] = None")
    report = doctor(PYTHONPATH=str(tmp_path))
    assert (report["failureCode"], report["playwrightPackageSource"]) == ("playwright_missing", None)
    assert "pip install" in report["remediation"]


@pytest.mark.browser
def test_the_doctor_reports_a_url_where_nothing_listens():
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        report = doctor("--url", f"http://127.0.0.1:{closed.getsockname()[1]}/")
    assert report["failureCode"] == "page_unreachable"
    assert "ERR_CONNECTION_REFUSED" in report["problem"]


@pytest.fixture
def site(tmp_path):
    handler = functools.partial(SimpleHTTPRequestHandler, directory=tmp_path)
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}/"
        server.shutdown()


@pytest.mark.browser
@pytest.mark.parametrize(
    "page,code",
    [
        ('<body data-auth-state="signed-out"><input type="password">', None),
        ('<body data-auth-state="checking">', "auth_never_settled"),
        ('<body data-auth-state="signed-out"><p style="width: 600px">wide', "layout_wrong"),
    ],
)
def test_the_doctor_gives_each_page_failure_its_own_code(site, tmp_path, page, code):
    (tmp_path / "index.html").write_text(f"<!doctype html>{page}")
    report = doctor("--url", site, "--timeout-ms", "5000")
    assert (report["failureCode"], bool(report["remediation"])) == (code, bool(code))


@pytest.mark.browser
def test_the_doctor_accepts_a_page_that_redirects_to_its_identity_provider(site, tmp_path):
    provider = site.replace("127.0.0.1", "localhost") + "provider.html"
    (tmp_path / "provider.html").write_text("<!doctype html><body>Sign in")
    leave = f"<script>setTimeout(() => location.assign('{provider}'), 500)</script>"
    (tmp_path / "index.html").write_text(f'<!doctype html><body data-auth-state="checking">{leave}')
    report = doctor("--url", site, "--timeout-ms", "5000")
    assert (report["failureCode"], report["authState"]) == (None, "redirected")


@pytest.mark.browser
def test_an_element_must_be_present_visible_on_screen_and_uncovered():
    faults = {
        "missing": "",
        "hidden": '<input id="command-input" hidden>',
        "off the screen": '<input id="command-input" style="margin-top: 200vh">',
        "covered": '<input id="command-input"><div style="position: fixed; inset: 0"></div>',
    }
    with launch_chromium() as browser:
        page = browser.new_page()
        page.set_content('<!doctype html><input id="command-input">')
        check_layout(page)
        for fault, markup in faults.items():
            page.set_content(f"<!doctype html>{markup}")
            with pytest.raises(LayoutWrong, match=f"#command-input is {fault}"):
                check_layout(page)
