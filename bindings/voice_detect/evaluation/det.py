"""The detection error trade-off plot, as a self-contained SVG."""

from collections.abc import Sequence
from html import escape
from statistics import NormalDist

import numpy as np

from ..arrays import Float64
from .metrics import Curve, detection_costs

_PERCENTS = (0.001, 0.01, 0.1, 0.5, 1, 2, 5, 10, 20, 40, 60)
_COLOURS = ("#0072b2", "#d55e00")  # told apart with any kind of colour blindness
_LEFT, _TOP, _SIDE = 70, 20, 480
_deviate = np.vectorize(NormalDist().inv_cdf, otypes=[float])


def det_svg(curves: Sequence[tuple[str, Curve]]) -> str:
    """One named curve per model, on normal-deviate axes, with its EER and minDCF marked."""
    trials = max(max(c.true_counts.sum(), c.false_counts.sum()) for _, c in curves)
    lowest = max(p for p in _PERCENTS if p <= max(min(100 / trials, 0.1), _PERCENTS[0]))
    ticks = [p for p in _PERCENTS if p >= lowest]
    # Interpolating in a table is exact to well under a pixel, and holds 0 and 1 at the frame.
    table = np.geomspace(lowest / 100, ticks[-1] / 100, 400)
    deviates = _deviate(table)
    pixels = (deviates - deviates[0]) / np.ptp(deviates) * _SIDE

    def place(false_accept: Float64, miss: Float64) -> Float64:
        across, up = (np.interp(rates, table, pixels) for rates in (false_accept, miss))
        return np.stack([_LEFT + across, _TOP + _SIDE - up], axis=1).round(1)

    right, bottom = _LEFT + _SIDE, _TOP + _SIDE
    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{right + 25}" height="{bottom + 55}" '
        f'viewBox="0 0 {right + 25} {bottom + 55}" font-family="sans-serif" font-size="12">',
        "<title>Detection error trade-off</title>",
        '<rect width="100%" height="100%" fill="white"/>',
    ]
    shares = np.array(ticks) / 100
    for tick, (x, y) in zip(ticks, place(shares, shares), strict=True):
        parts += [
            f'<path d="M{x} {_TOP}V{bottom}M{_LEFT} {y}H{right}" stroke="#ddd"/>',
            _text(x, bottom + 17, f"{tick:g}", 'text-anchor="middle"'),
            _text(_LEFT - 7, y + 4, f"{tick:g}", 'text-anchor="end"'),
        ]
    title = 'text-anchor="middle" font-size="14"'
    parts += [
        f'<path d="M{_LEFT} {bottom}L{right} {_TOP}" stroke="#bbb" stroke-dasharray="3 4"/>',
        f'<path d="M{_LEFT} {_TOP}H{right}V{bottom}H{_LEFT}Z" fill="none" stroke="#888"/>',
        _text(_LEFT + _SIDE / 2, bottom + 42, "False accepts (%)", title),
        _text(-_TOP - _SIDE / 2, 20, "Misses (%)", f'{title} transform="rotate(-90)"'),
    ]
    for row, ((name, curve), colour) in enumerate(zip(curves, _COLOURS, strict=False)):
        points = place(curve.false_accept, curve.miss)
        best = points[detection_costs(curve.miss, curve.false_accept).argmin()]
        moved = np.append(True, np.diff(points, axis=0).any(axis=1))
        path = " ".join(f"{x},{y}" for x, y in points[moved].tolist())
        rates = curve.error_rates()
        ((x, y),) = place(np.array([rates.eer]), np.array([rates.eer]))
        name = name if len(name) <= 32 else f"…{name[-31:]}"
        legend = f"{name}:  ● EER {rates.eer:.2%},  ■ minDCF {rates.min_dcf:.3f}"
        parts += [
            f'<polyline points="{path}" fill="none" stroke="{colour}" stroke-width="2"/>',
            f'<circle cx="{x}" cy="{y}" r="4.5" fill="{colour}"/>',
            f'<rect x="{best[0] - 4:.1f}" y="{best[1] - 4:.1f}" width="8" height="8" '
            f'fill="{colour}"/>',
            _text(right - 10, _TOP + 20 + 20 * row, legend, f'text-anchor="end" fill="{colour}"'),
        ]
    return "\n".join([*parts, "</svg>\n"])


def _text(x: float, y: float, text: str, attributes: str) -> str:
    printable = "".join(c if c.isprintable() else "?" for c in text)
    return f'<text x="{x:.1f}" y="{y:.1f}" {attributes}>{escape(printable)}</text>'
