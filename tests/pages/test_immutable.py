import shutil

import pytest

from edge.pages.settings import SHIPPED_BUNDLE
from tests.rig import Serve
from tests.wire import ask

FOREVER = "max-age=31536000, immutable"
NAMES = ("a.js", "assets/a.js", "assets/img/b.png", "assets/a.HTM", "assets/a.xhtml", "my/assets/a.js")
GLOBS = {
    "assets/*": {"assets/a.js", "assets/img/b.png"},
    "/assets/*": {"assets/a.js", "assets/img/b.png"},
    "./assets/**/*.js": {"assets/a.js"},
    "**/a.js": {"a.js", "assets/a.js", "my/assets/a.js"},
    "[a-c].j?": {"a.js"},
    "*": {"a.js", "assets/a.js", "assets/img/b.png", "my/assets/a.js"},
}


@pytest.fixture(autouse=True)
def files(bundle):
    for name in NAMES:
        (bundle / name).parent.mkdir(parents=True, exist_ok=True)
        (bundle / name).write_text(name)


async def immutable_among(edge, names):
    return {name for name in names if (await ask(edge, "GET", f"/{name}")).get("cache-control") == FOREVER}


@pytest.mark.parametrize("glob", GLOBS)
async def test_a_glob_makes_its_files_immutable_but_never_a_page(start_edge, caplog, glob):
    edge = await start_edge(immutable=[glob])
    assert await immutable_among(edge, [*NAMES, "", "deep/link", "assets/gone.js"]) == GLOBS[glob]
    assert "--immutable" not in caplog.text


@pytest.mark.parametrize(
    "glob,warning",
    [("assets", "no file"), ("Assets/*", "no file"), ("", "no file"), ("*.html", "only HTML pages")],
)
async def test_a_glob_with_no_effect_draws_a_warning(start_edge, caplog, glob, warning):
    await start_edge(immutable=["assets/*", glob])
    assert f"--immutable {glob!r} matches {warning}" in caplog.text


async def test_the_flag_is_repeatable_and_its_warning_is_printed(backend, bundle):
    flags = ("--immutable", "a.js", "--immutable", "my/*", "--immutable", "typo/*")
    with Serve(backend.url, "--static", bundle, *flags) as edge:
        assert await immutable_among(edge, NAMES) == {"a.js", "my/assets/a.js"}
        assert "'typo/*' matches no file" in edge.stdout + edge.stderr


async def test_the_workbench_needs_no_flag_and_nor_do_the_unchanged_files_of_a_copy(start_edge, tmp_path):
    assets = {f"assets/{path.name}" for path in (SHIPPED_BUNDLE / "assets").iterdir()}
    names = [*assets, "boot.js", "index.html", "assets/mine-K3QZ7ABD.js"]
    assert await immutable_among(await start_edge(static=SHIPPED_BUNDLE), names) == assets

    copy = shutil.copytree(SHIPPED_BUNDLE, tmp_path / "copy")
    (copy / assets.pop()).write_text("edited")
    (copy / names[-1]).write_text("added")
    assert await immutable_among(await start_edge(static=copy), names) == assets
