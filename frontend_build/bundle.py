"""Build the page and the CLI's core, and keep the committed copies equal to that build."""

import tempfile
from pathlib import Path

from frontend_build.project import BuildError, Project

# A build's files, by their path from the repository's root.
Files = dict[str, bytes]

STATIC = "static"
CORE = "edge/client/core.js"
REBUILD = "run `python -m frontend_build build` and commit what it writes"

_FIX = "correct the source named above."
# --preserve-symlinks: the hashes in file names depend on the inputs' paths, so a node_modules that is a
# symlink must not be resolved to its target.
_SHARED_FLAGS = (
    "--bundle",
    "--preserve-symlinks",
    "--log-level=warning",
    "--color=false",
    "--tsconfig=tsconfig.json",
)
_BROWSER_FLAGS = (
    *_SHARED_FLAGS,
    "--minify",
    "--charset=utf8",
    "--target=es2022,chrome100,firefox100,safari16",
)
_PAGE_FLAGS = (
    # Compile JSX to `h(tag, props, ...children)`. That is 0.5 KiB smaller, gzipped, than the automatic
    # runtime's `children:` in every element. The last --tsconfig counts.
    "--tsconfig=tsconfig.page.json",
    "--inject:./jsx.ts",
    "--format=esm",
    "--entry-names=[name]-[hash]",
    "--asset-names=[name]-[hash]",
    "--public-path=/assets",
    "--loader:.svg=copy",
)
# The core is not minified, so that diffs and stack traces from the CLI's JavaScript engine are readable.
_CORE_FLAGS = (
    "--target=es2022",
    "--banner:js=// Built by `python -m frontend_build build` from workbench/core. Do not edit.",
)
_PLACEHOLDERS = {"{{script}}": "main-*.js", "{{style}}": "main-*.css", "{{icon}}": "icon-*.svg"}


def build_files(project: Project) -> Files:
    return build_page(project) | build_boot(project) | build_core(project)


def build_core(project: Project) -> Files:
    return {CORE: _build_script(project, "workbench/core/embedded.ts", *_SHARED_FLAGS, *_CORE_FLAGS)}


def build_boot(project: Project) -> Files:
    # boot.js has no hash in its name. It recovers a page whose hashed files were removed by a deployment, so
    # its own URL must never change.
    return {f"{STATIC}/boot.js": _build_script(project, "workbench/boot.ts", *_BROWSER_FLAGS)}


def _build_script(project: Project, entry: str, *flags: str) -> bytes:
    with tempfile.TemporaryDirectory() as scratch:
        out = Path(scratch, "out.js")
        project.run("esbuild", entry, "--format=iife", *flags, f"--outfile={out}", fix=_FIX)
        return out.read_bytes()


def build_page(project: Project) -> Files:
    with tempfile.TemporaryDirectory() as scratch:
        entries = ("workbench/main.tsx", "workbench/icon.svg")
        project.run("esbuild", *entries, *_BROWSER_FLAGS, *_PAGE_FLAGS, f"--outdir={scratch}", fix=_FIX)
        assets = Path(scratch)
        files = {f"{STATIC}/assets/{path.name}": path.read_bytes() for path in sorted(assets.iterdir())}
        return files | {f"{STATIC}/index.html": _fill_template(project, assets).encode()}


def _fill_template(project: Project, assets: Path) -> str:
    template = project.workbench / "index.html"
    if not template.is_file():
        raise BuildError("workbench/index.html is missing.", "restore it from git.")
    page = template.read_text(encoding="utf-8-sig")
    for placeholder, pattern in _PLACEHOLDERS.items():
        asset = next(assets.glob(pattern), None)
        if asset is None:
            raise BuildError(f"The build made no {pattern}.", "import the styles from workbench/main.tsx.")
        if placeholder not in page:
            raise BuildError(
                f"workbench/index.html does not load {pattern}.", f"add a tag whose URL is {placeholder}."
            )
        page = page.replace(placeholder, f"/assets/{asset.name}")
    return page


def committed_files(project: Project) -> Files:
    paths = [*(project.root / STATIC).rglob("*"), project.root / CORE]
    return {path.relative_to(project.root).as_posix(): path.read_bytes() for path in paths if path.is_file()}


def differences(built: Files, committed: Files) -> list[str]:
    return [
        f"{'missing' if name not in committed else 'extra' if name not in built else 'differs'}: {name}"
        for name in sorted(built.keys() | committed.keys())
        if built.get(name) != committed.get(name)
    ]


def write_files(project: Project, built: Files) -> None:
    committed = committed_files(project)
    for name, content in built.items():
        if committed.get(name) != content:
            path = project.root / name
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(content)
    for name in committed.keys() - built.keys():
        (project.root / name).unlink()
