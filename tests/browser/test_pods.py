import re

import pytest
from playwright.sync_api import expect

pytestmark = pytest.mark.browser

JOBS = "/v1/device-pods/sim-f103-01/jobs"


def open_pod(tab, pod_id, operation):
    card = tab.page.locator(f"[data-pod={pod_id}]")
    card.locator(".pod-head").click()
    card.get_by_role("combobox").select_option(operation)
    return card


def test_pods_show_status_freshness_and_blocker_and_are_marked_simulated(signed_in):
    expect(signed_in.page.locator("[data-pod]")).to_have_text(
        [
            re.compile("Ready.*Fresh.*Simulated"),
            re.compile("Ready.*Fresh.*Simulated"),
            re.compile("Offline.*Stale · 47m ago.*Simulated.*stopped reporting"),
            re.compile("Blocked.*Simulated.*probe is not connected"),
        ]
    )


def test_a_job_is_a_dry_run_unless_the_user_confirms_a_write(signed_in):
    tab = signed_in
    card = open_pod(tab, "sim-f103-01", "flash")
    tab.button("Start dry run").click()
    expect(card.locator(".job")).to_contain_text(re.compile("Succeeded.*Dry run.*nothing was sent", re.S))

    card.get_by_role("checkbox").uncheck()
    for operation in ("reset", "flash"):
        card.get_by_role("combobox").select_option(operation)
    expect(card.get_by_role("checkbox")).to_be_checked()

    card.get_by_role("checkbox").uncheck()
    tab.button("Write to the pod…").click()
    expect(tab.dialog).to_contain_text(re.compile("sim-f103-01.*Image.*firmware.hex"))
    tab.page.keyboard.press("Enter")
    expect(tab.dialog).to_be_hidden()
    assert [job["dryRun"] for job in tab.posted(JOBS)] == [True]

    tab.button("Write to the pod…").click()
    tab.dialog.locator(".solid").click()
    expect(card.locator(".job[data-status=succeeded]")).to_have_count(2)
    expect(card.locator(".job").first.locator(".output")).to_contain_text("verif")
    expect(card.get_by_role("checkbox")).to_be_checked()
    assert [job["dryRun"] for job in tab.posted(JOBS)] == [True, False]


def test_a_job_shows_its_progress_and_then_its_failure(signed_in):
    card = open_pod(signed_in, "sim-h743-02", "self-test")
    card.get_by_role("checkbox").uncheck()
    held = []
    signed_in.page.route("**/v1/device-pods", lambda route: held.append(route))
    signed_in.button("Run on the pod").click()
    expect(card.get_by_role("progressbar")).to_be_visible()
    signed_in.page.unroute_all()
    expect(card.locator(".job")).to_have_attribute("data-status", "failed")
    expect(card.locator(".job .pod-blocker")).to_be_visible()


@pytest.mark.parametrize(
    "pod_id,operation,code,status",
    [("sim-esp32-04", "inspect", "device_pod_blocked", 409), ("sim-f103-01", "erase", "admin_required", 403)],
)
def test_a_refused_job_shows_cloud_apis_reason(signed_in, pod_id, operation, code, status):
    signed_in.tolerate(f"{status}.*/jobs")
    card = open_pod(signed_in, pod_id, operation)
    signed_in.button("Start dry run").click()
    expect(card.get_by_role("alert")).to_contain_text(f"{code} · HTTP {status}")
    expect(card.locator(".job")).to_have_count(0)


def test_an_account_that_may_not_see_pods_gets_that_blocker_and_no_old_list(signed_in):
    expect(signed_in.page.locator("[data-pod]")).to_have_count(4)
    refusal = {"error": {"code": "pod_access_denied", "message": "No grant."}}
    signed_in.tolerate("403.*/device-pods")
    signed_in.page.route("**/v1/device-pods", lambda route: route.fulfill(status=403, json=refusal))
    signed_in.button("Refresh device pods").click()
    expect(signed_in.notice("pod_access_denied")).to_contain_text("may not do this")
    expect(signed_in.page.locator("[data-pod]")).to_have_count(0)
