"""The scale results as an SVG. A test compares it byte for byte, so no library draws it."""

import math

from page.text import rounded

PANELS = {
    "query_milliseconds": ("Typical query", "ms"),
    "rebuild_seconds": ("Rebuild time", "s"),
    "rebuild_megabytes": ("Rebuild memory", "MB"),
}
WIDTH, HEIGHT = 300, 290
LEFT, RIGHT, TOP, BOTTOM = 62, 270, 50, 230
INSET = 16
STYLE = (
    "text{font:12px sans-serif;fill:#24292f;text-anchor:middle;"
    "stroke:#fff;stroke-width:4;paint-order:stroke}"
    ".title{font-size:14px;font-weight:bold}.tick{text-anchor:end;fill:#57606a}"
    ".grid{stroke:#d8dee4}.line{stroke:#0969da;stroke-width:2;fill:none}circle{fill:#0969da}"
    ".limit{stroke:#cf222e;stroke-dasharray:4 3}.most{fill:#cf222e}"
)


def draw(report):
    width = WIDTH * len(PANELS)
    lines = [
        f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {width} {HEIGHT}" role="img">',
        "<title>A query and a rebuild against the number of commits</title>",
        f"<style>{STYLE}</style>",
        f'<rect width="{width}" height="{HEIGHT}" fill="#fff"/>',
    ]
    for place, name in enumerate(PANELS):
        lines += [f'<g transform="translate({place * WIDTH})">', *_panel(report, name), "</g>"]
    return "\n".join([*lines, "</svg>\n"])


def _panel(report, name):
    title, unit = PANELS[name]
    commits = [size["commits"] for size in report["sizes"]]
    values = [size[name] for size in report["sizes"]]
    growth = report["growth"][name]
    allowed = values[-2] * growth["limit"]
    is_log = name == "rebuild_seconds"
    ticks = (_decades if is_log else _steps)([*values, allowed])
    x = _scale(commits[0], commits[-1], LEFT + INSET, RIGHT - INSET, math.log)
    y = _scale(ticks[0], ticks[-1], BOTTOM, TOP, math.log if is_log else float)
    middle = (LEFT + RIGHT) // 2

    yield _text(middle, 24, f"{title}, {unit}" + (" (log)" if is_log else ""), "title")
    yield _text(middle, BOTTOM + 44, "commits (log)")
    for tick in ticks:
        yield f'<path class="grid" d="M{LEFT} {y(tick)}H{RIGHT}"/>'
        yield _text(LEFT - 8, y(tick) + 4, f"{tick:,g}", "tick")
    if growth["passed"] is not None:
        start, end = f"{x(commits[-2])} {y(values[-2])}", f"{x(commits[-1])} {y(allowed)}"
        yield f'<path class="limit" d="M{start}L{end}"/>'
        yield _text(x(commits[-1]), min(y(allowed), y(values[-1])) - 8, "limit", "most")
    points = [(x(count), y(value)) for count, value in zip(commits, values, strict=True)]
    yield f'<polyline class="line" points="{" ".join(f"{a},{b}" for a, b in points)}"/>'
    for (across, up), count, value in zip(points, commits, values, strict=True):
        yield f'<circle cx="{across}" cy="{up}" r="3.5"/>'
        yield _text(across, up + 18 if up < BOTTOM - 20 else up - 10, rounded(value))
        yield _text(across, BOTTOM + 22, f"{count:,}")


def _steps(values):
    """Round ticks from zero."""
    size = 10 ** math.floor(math.log10(max(values) / 5))
    step = next(size * factor for factor in (1, 2, 5, 10) if size * factor * 5 >= max(values))
    return [step * number for number in range(math.ceil(max(values) / step) + 1)]


def _decades(values):
    first, last = math.floor(math.log10(min(values))), math.ceil(math.log10(max(values)))
    return [10**power for power in range(first, last + 1)]


def _scale(low, high, start, end, through):
    span = through(high) - through(low)
    return lambda value: round(start + (end - start) * (through(value) - through(low)) / span)


def _text(x, y, words, kind=None):
    style = f' class="{kind}"' if kind else ""
    return f'<text x="{x}" y="{y}"{style}>{words}</text>'
