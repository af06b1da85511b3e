"""Which results a figure shows, and on which axis, line and panel each belongs."""

from collections.abc import Iterable, Mapping, Sequence
from itertools import islice, product
from typing import Any

from trifact.checks.check import Check
from trifact.common.errors import InputError, shown
from trifact.study.plan import Point
from trifact_service.common.formatting import setting_text, with_powers
from trifact_service.common.records import judged
from trifact_service.figures import FigureOptions
from trifact_service.figures.panels import COLOURS, MAX_PANELS, refuse_too_many_panels
from trifact_service.results.member import Member, Target
from trifact_service.results.overview import overview_rows
from trifact_service.results.view import View

MAX_POINTS = 20_000
MAX_LINES = len(COLOURS)

Placed = tuple[int, Point]  # a target's number, and a place at which it is drawn
Line = tuple[str, str]  # a check or a statistic, and a setting


def _within_limit(points: Iterable[Any]) -> list[Any]:
    if len(some := list(islice(points, MAX_POINTS + 1))) > MAX_POINTS:
        raise InputError(
            "cell",
            f"a figure takes at most {MAX_POINTS:,} points; filter by a parameter, "
            "as in `--where s=3` (in a query, `s=3`)",
        )
    return some


def chosen_targets(view: View) -> list[Target]:
    if not (targets := _within_limit(view.targets())):
        raise InputError("cell", "no cell matches the filters")
    return targets


def chosen_cells(view: View) -> list[Target]:
    """For figures that no evaluation parameter changes."""
    members = dict.fromkeys(member for member, _ in chosen_targets(view))
    return [(member, member.labels) for member in members]


def chosen_checks(view: View, options: FigureOptions, by_default: int) -> tuple[list[Check], str]:
    """All that were asked for, or else the spec's most telling, with a note that says so."""
    checks = view.some_checks(options.check)
    if options.check or len(checks) == 1:
        return checks, ""
    some = _most_telling(view, checks)[:by_default]
    note = f"Shows {len(some)} of the spec's {len(checks)} checks; name others with `check`"
    return some, note * (len(some) < len(checks))


def _most_telling(view: View, checks: list[Check]) -> list[Check]:
    """First those that are violated, but not in every trial."""
    if checks[0].id in view.kind.headline:
        return [check for check in checks if check.id in view.kind.headline]
    rows = {row["check"]: row for row in overview_rows(view, checks)}
    if not rows:
        return checks[:1]

    def dullness(check: Check) -> tuple[bool, bool, int]:
        row = rows[check.id]
        mixed = 0 < row["violations"] < judged(row)
        return check.id.endswith(".corrected"), not mixed, -row["violations"]

    ranked = sorted(checks, key=dullness)
    return ranked[:1] if len(checks) > 4 else ranked


def varying(view: View, targets: Sequence[Target]) -> list[str]:
    """The swept parameters that take more than one value among these targets."""
    names = dict.fromkeys([*view.row.outline["swept"], *view.evaluation_filters])
    return [name for name in names if len({point.get(name) for _, point in targets}) > 1]


def axis_name(
    view: View, asked: str | None, field: str, targets: Sequence[Target], candidates: Sequence[str]
) -> str:
    points = [point for _, point in targets]
    known = {*points[0], *view.row.outline["swept"]}
    if asked is not None and asked not in known and not any(asked in point for point in points):
        swept = ", ".join(candidates) or "nothing"
        raise InputError(
            field, f"{shown(asked)} is not a parameter of these cells; they sweep {swept}"
        )
    numeric = [name for name in candidates if not any(isinstance(p.get(name), str) for p in points)]
    if not (asked or candidates):
        raise InputError(
            field, "this figure needs another swept parameter; try the figures `curve` and `bound`"
        )
    return asked or (numeric or candidates)[0]


def followers(view: View, name: str, points: Sequence[Point]) -> list[str]:
    """The parameters that move with this one, and that its value decides."""
    values, outline = {point.get(name) for point in points}, view.row.outline
    derived = outline.get("derived", [])
    tied = [*outline["swept"] * (name in derived), *derived]
    return [
        other
        for other in dict.fromkeys([*view.paired_with(name), *tied])
        if other != name
        and len({(point.get(name), point.get(other)) for point in points}) == len(values)
        and len({point.get(other) for point in points}) > 1
    ]


def placed(view: View, targets: Sequence[Target], names: Sequence[str]) -> list[Placed]:
    """Each target at its point, or at every value of those of `names` that have no effect on it."""
    axes = {frozenset([name, *view.paired_with(name)]) for name in names}
    steps = [_steps(view, axis) for axis in sorted(axes, key=sorted)]

    def fitting(member: Member, point: Point, along: list[Point]) -> list[Point]:
        if not along or along[0].keys() <= point.keys():
            return [{}]
        return [
            step
            for step in along
            if all(member.matches(name, [value]) for name, value in step.items())
        ] or [{}]

    return _within_limit(
        (number, point | {name: value for step in chosen for name, value in step.items()})
        for number, (member, point) in enumerate(targets)
        for chosen in product(*(fitting(member, point, along) for along in steps))
    )


def _steps(view: View, axis: frozenset[str]) -> list[Point]:
    """The values that the experiment's cells have along an axis, and that the filters allow."""
    found = dict.fromkeys(
        tuple((name, value) for name, value in member.labels.items() if name in axis)
        for member in view.all_members
    )
    fullest = max(map(len, found))
    return [
        dict(step)
        for step in found
        if len(step) == fullest
        and all(value in view.filters.get(name, [value]) for name, value in step)
    ]


def by_setting(places: Sequence[Placed], names: Sequence[str]) -> dict[str, list[Placed]]:
    groups: dict[str, list[Placed]] = {}
    for number, point in places:
        groups.setdefault(setting(point, names), []).append((number, point))
    if "" in groups and len(groups) > 1:
        return {text or f"{', '.join(names)} unset": group for text, group in groups.items()}
    return groups


def along(
    view: View, targets: Sequence[Target], x: str
) -> tuple[dict[str, list[Placed]], list[str]]:
    """The targets of each line against x, by its setting, and the parameters that follow x."""
    places = placed(view, targets, [x])
    following = followers(view, x, [point for _, point in places])
    others = [name for name in varying(view, targets) if name not in (x, *following)]
    return by_setting(places, others), following


def lines_by_panel(
    subjects: Sequence[str], settings: Sequence[str]
) -> list[tuple[str, dict[Line, str]]]:
    """Each panel's heading, and the labels of its lines: one for each subject at each setting."""
    groups = [list(product(subjects, settings))]
    each_apart = len(subjects) * -(-len(settings) // MAX_LINES)
    if len(groups[0]) > MAX_LINES and len(settings) > 1 and each_apart <= MAX_PANELS:
        groups = [list(product([subject], settings)) for subject in subjects]
    count = -(-len(groups[0]) // MAX_LINES)
    refuse_too_many_panels(count * len(groups))
    size = -(-len(groups[0]) // count)
    panels = []
    for group in groups:
        for first in range(0, len(group), size):
            lines = group[first : first + size]
            mixed = len({subject for subject, _ in lines}) > 1
            labels = {line: ", ".join(filter(None, line if mixed else line[1:])) for line in lines}
            panels.append((lines[0][0] * (len(subjects) > 1 and not mixed), labels))
    return panels


def setting(point: Mapping[str, Any], names: Iterable[str]) -> str:
    return with_powers(setting_text(point, names))


def fixed_setting(targets: Sequence[Target]) -> str:
    """What all the targets share. One on which a parameter has no effect shares any value of it."""
    values = {name: value for _, point in targets for name, value in point.items()}
    labels = {name for member, _ in targets for name in member.labels}
    labels -= set(targets[0][0].kind.evaluation)  # a sampler's runs answer beyond their own Δ

    def is_shared(name: str, value: Any) -> bool:
        return all(
            point.get(name) == value or (name in labels and member.matches(name, [value]))
            for member, point in targets
        )

    return setting(values, (name for name, value in values.items() if is_shared(name, value)))
