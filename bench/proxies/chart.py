"""The main figures as an SVG bar chart: medians, with a line across the range."""

from collections.abc import Iterator
from statistics import median

from bench.proxies.report import number
from bench.proxies.workloads import Results

PANELS = {
    "signed-in": "Signed-in requests per CPU-second (more is better)",
    "stream": "KiB per idle stream (less is better)",
}
_WIDTH, _LEFT, _BARS, _ROW = 660, 130, 450, 24


def svg(results: Results) -> str:
    shapes: list[str] = []
    top = 0
    for figure, title in PANELS.items():
        if figure in results:
            shapes += _panel(title, results[figure], top)
            top += (len(results[figure]) + 2) * _ROW
    return (
        f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {_WIDTH} {top}" width="{_WIDTH}" '
        'font-family="sans-serif" font-size="13" fill="#1f2328">\n'
        "<title>The edge beside other proxies</title>\n"
        '<rect width="100%" height="100%" fill="#fff"/>\n' + "\n".join(shapes) + "\n</svg>\n"
    )


def _panel(title: str, figures: dict[str, list[float]], top: int) -> Iterator[str]:
    yield f'<text x="16" y="{top + _ROW}" font-weight="bold">{title}</text>'
    scale = _BARS / max(map(max, figures.values()))
    for row, (name, values) in enumerate(sorted(figures.items(), key=lambda item: -median(item[1]))):
        y = top + (row + 2) * _ROW
        low, middle, high = (round(pick(values) * scale) for pick in (min, median, max))
        colour = "#0969da" if name == "edge" else "#80b8f5" if name.startswith("edge") else "#afb8c1"
        yield f'<text x="{_LEFT - 8}" y="{y}" text-anchor="end">{name}</text>'
        yield f'<rect x="{_LEFT}" y="{y - 13}" width="{middle}" height="17" fill="{colour}"/>'
        yield f'<path d="M{_LEFT + low} {y - 4.5}H{_LEFT + high}" stroke="#1f2328"/>'
        yield f'<text x="{_LEFT + high + 6}" y="{y}">{number(median(values))}</text>'
