"""The SVG chart: a pair of bars for each line that has something beside it."""

from collections.abc import Iterable
from html import escape

from .results import Outcome, Reading
from .table import number

WIDTH, MARGIN, LONGEST_BAR, PAIR_HEIGHT = 860, 20, 440, 70
STYLE = """
text { font: 13px system-ui, sans-serif; fill: #1f2328 } .work { font-weight: 600 }
.page { fill: #fff } .drover { fill: #1a7f64 } .peer { fill: #afb8c1 }
@media (prefers-color-scheme: dark) { text { fill: #e6edf3 } .page { fill: #0d1117 } .peer { fill: #57606a } }
"""


def _bar(y: int, kind: str, name: str, value: float, longest: float, unit: str) -> str:
    width = max(1, round(LONGEST_BAR * value / longest))
    label = escape(f"{number(value)} {unit} · {name}")
    return (
        f'<rect class="{kind}" x="{MARGIN}" y="{y}" width="{width}" height="16" rx="2"/>'
        f'<text x="{MARGIN + width + 8}" y="{y + 13}">{label}</text>'
    )


def _pair(y: int, outcome: Outcome, peer: Reading) -> str:
    ours, theirs = outcome.drover.median or 0, peer.median or 0
    longest = max(ours, theirs)
    title = f"{outcome.work}: {outcome.ratio:.2f}×" + ("" if outcome.more_is_better else " (less is better)")
    return (
        f'<text class="work" x="{MARGIN}" y="{y + 12}">{escape(title)}</text>'
        + _bar(y + 20, "drover", "Drover", ours, longest, outcome.unit)
        + _bar(y + 39, "peer", peer.name, theirs, longest, outcome.unit)
    )


def svg(outcomes: Iterable[Outcome]) -> str:
    compared = [(outcome, outcome.peer) for outcome in outcomes if outcome.peer and outcome.ratio is not None]
    height = MARGIN + PAIR_HEIGHT * len(compared)
    return "\n".join(
        [
            f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {WIDTH} {height}" width="{WIDTH}" role="img">',
            f"<title>Drover beside its peers</title><style>{STYLE}</style>",
            f'<rect class="page" width="{WIDTH}" height="{height}"/>',
            *(_pair(MARGIN + PAIR_HEIGHT * index, *pair) for index, pair in enumerate(compared)),
            "</svg>\n",
        ]
    )
