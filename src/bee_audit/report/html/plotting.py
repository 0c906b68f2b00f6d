"""Compute the layout of the plots. The templates render them as SVG."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from statistics import fmean

from bee_audit.errors import InputError
from bee_audit.report.formatting import shorten_finding_name
from bee_audit.report.html.page_data import load_page_data
from bee_audit.report.html.templating import TEMPLATES
from bee_audit.results import ClassResult
from bee_audit.run import Run
from bee_audit.scanning.knee import WINDOW

_LEFT, _RIGHT, _TOP, _BOTTOM = 44, 348, 14, 200
_MAX_POINTS = 150
_LINE_HEIGHT = 17
_MAX_MAP_CLASSES = 18


@dataclass(frozen=True)
class Plot:
    """A standalone SVG document, which a notebook displays inline."""

    svg: str = field(repr=False)

    def _repr_svg_(self) -> str:
        return self.svg


@dataclass(frozen=True)
class Plots:
    """A plot is None where there is nothing to draw."""

    curve: Plot | None
    movement: Plot | None
    map: Plot | None


def build_plots(run: Run, label: str | None = None) -> Plots:
    """Build the score curve and the drift plot of class `label`, and the map of all classes."""
    report = run.report
    entries = {entry.name: entry for entry in report.classes}
    if label is None:
        label = report.findings[0].label if report.findings else report.classes[0].name
    if label not in entries:
        raise InputError(f"This run has no class {label!r}. It has: {', '.join(list(entries)[:20])}.")
    return Plots(build_curve_plot(entries[label]), build_movement_plot(entries[label]), build_map_plot(run))


def build_curve_plot(entry: ClassResult) -> Plot | None:
    if entry.curve is None or not entry.curve.scores:
        return None
    scores, kept = entry.curve.scores, entry.curve.kept
    top, floor = max(*scores, 1e-9), min(*scores, 0.0)

    def to_pixels(rank: float, score: float) -> tuple[float, float]:
        x_fraction, y_fraction = (rank + 0.5) / len(scores), (score - floor) / (top - floor)
        return _LEFT + x_fraction * (_RIGHT - _LEFT), _BOTTOM - y_fraction * (_BOTTOM - _TOP)

    ranks = sorted({*range(0, len(scores), math.ceil(len(scores) / _MAX_POINTS)), max(kept - 1, 0), len(scores) - 1})
    # The knee is measured from the line between the first and the last smoothed score.
    ends = ((WINDOW // 2, scores[:WINDOW]), (len(scores) - 1 - WINDOW // 2, scores[-WINDOW:]))
    return _render_plot(
        "curve",
        label=entry.name,
        kept=[to_pixels(rank, scores[rank]) for rank in ranks if rank < kept],
        rest=[to_pixels(rank, scores[rank]) for rank in ranks if rank >= kept],
        line=[to_pixels(rank, fmean(window)) for rank, window in ends] if kept < len(scores) else [],
        cut=to_pixels(kept - 0.5, 0)[0],
        ticks={f"{score:.2f}": to_pixels(0, score)[1] for score in (floor, (floor + top) / 2, top)},
        curve=entry.curve,
    )


def build_movement_plot(entry: ClassResult) -> Plot | None:
    if (movement := entry.movement) is None:
        return None
    # Concepts have small projections on this plane, so all are scaled by one factor.
    farthest = max((math.hypot(*point) for point in movement.concepts.values()), default=0.0)
    zoom = max(1, int(0.9 / farthest)) if farthest else 1
    concepts = {name: (zoom * x, zoom * y) for name, (x, y) in movement.concepts.items()}
    xs, ys = zip((0.0, 0.0), movement.trained, *concepts.values(), strict=True)
    scale = (_BOTTOM - _TOP - 10) / max(1 - min(xs), 1 - min(ys))

    def to_pixels(point: tuple[float, float]) -> tuple[float, float]:
        return 24 + scale * (point[0] - min(xs)), _BOTTOM - scale * (point[1] - min(ys))

    # Labels form a separate column, in the order of their points, so that they do not overlap.
    points = sorted(((name, to_pixels(point)) for name, point in concepts.items()), key=lambda item: item[1][1])
    first_label_y = _BOTTOM - 30 - _LINE_HEIGHT * (len(points) - 1)
    angle = math.atan2(movement.trained[1], movement.trained[0])
    return _render_plot(
        "movement",
        label=entry.name,
        origin=to_pixels((0, 0)),
        anchor=to_pixels(movement.anchor),
        trained=to_pixels(movement.trained),
        radius=scale,
        zoom=zoom,
        degrees=round(math.degrees(angle)),
        dots=[(name, *point, first_label_y + _LINE_HEIGHT * line) for line, (name, point) in enumerate(points)],
    )


def build_map_plot(run: Run, anchors: Mapping[str, str] | None = None) -> Plot | None:
    """With `anchors`, each finding's name links to its card."""
    spread, names = load_page_data(run).spread, [entry.name for entry in run.report.classes]
    findings = [finding for finding in run.report.findings if len(spread.get(finding.id, ())) == len(names)]
    if not findings:
        return None
    finding_classes = list(dict.fromkeys(finding.label for finding in findings))
    findings.sort(key=lambda finding: finding_classes.index(finding.label))
    columns = _select_map_columns(
        [names.index(label) for label in finding_classes], [spread[finding.id] for finding in findings]
    )
    return _render_plot(
        "map",
        classes=[names[column] for column in columns],
        rows=[(finding, [spread[finding.id][column] for column in columns]) for finding in findings],
        longest=max(len(shorten_finding_name(finding.name)) for finding in findings),
        anchors=anchors or {},
    )


def _select_map_columns(finding_classes: list[int], shares: Sequence[Sequence[float]]) -> list[int]:
    """Select the findings' classes, then the classes in which their cues are most frequent."""
    highest = [max(column) for column in zip(*shares, strict=True)]
    others = sorted(range(len(highest)), key=lambda column: -highest[column])
    return list(dict.fromkeys([*finding_classes, *others]))[:_MAX_MAP_CLASSES]


def _render_plot(name: str, **values: object) -> Plot:
    frame = {"left": _LEFT, "right": _RIGHT, "top": _TOP, "bottom": _BOTTOM}
    return Plot(TEMPLATES.get_template(f"plots/{name}.svg").render(frame, **values).strip())
