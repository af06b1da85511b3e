"""A kind's own figures, of what is too large to store, from replays of each cell's first trials."""

from collections.abc import Callable
from functools import partial
from typing import Any

from matplotlib.figure import SubFigure

from trifact.common.errors import InputError
from trifact.study.parts import Replayed, ReplayFigure
from trifact_service.common.problems import NotFound
from trifact_service.figures import FigureOptions, arranging, scales
from trifact_service.figures.panels import Drawing, Panel, refuse_too_many_panels, sentences
from trifact_service.results.replay import replay_trial
from trifact_service.results.view import View


def replayed(figure: ReplayFigure, view: View, options: FigureOptions) -> Drawing:
    targets = (arranging.chosen_targets if figure.by_point else arranging.chosen_cells)(view)
    refuse_too_many_panels(len(targets))
    prefixes = view.prefixes(member for member, _ in targets)
    counts = [min(options.replays, prefixes[member.position].seen) for member, _ in targets]
    each, in_all = figure.most_replays
    if options.replays > each or sum(counts) > in_all:
        raise InputError(
            "replays",
            f"must be at most {each} for this figure, and {in_all} over all cells; "
            "filter them, as in `--where cell=0`",
        )
    swept, panels, drawn = arranging.varying(view, targets), [], False
    for (member, point), count in zip(targets, counts, strict=True):
        replays = (replay_trial(view, member.position, index) for index in range(count))
        sound = [
            Replayed(replay.index, member.numbers(point) | replay.statistics, replay.details)
            for replay in replays
            if replay.error is None
        ]
        heading, draw = figure.code.load()(sound, options.statistic) if sound else ("", _nothing)
        errors = f"Not drawn: {count - len(sound):,} with an error" * (len(sound) < count)
        heading = sentences([arranging.setting(point, swept), heading, errors])
        panels.append(Panel(heading, partial(_in_style, draw)))
        drawn |= bool(sound)
    if not drawn:
        raise NotFound("there is no trial to replay yet")
    chosen = "These are the extreme draws that splitting ended with" * bool(view.design.sampler)
    return Drawing(figure.title, [arranging.fixed_setting(targets), chosen], panels)


def _nothing(part: SubFigure) -> None:
    scales.say(part.subplots(), "No trial to replay")


def _in_style(draw: Callable[[Any], None], part: SubFigure) -> None:
    draw(part)
    for axes in part.axes:
        if axes.get_yscale() == "log":
            scales.log_scale(axes)
