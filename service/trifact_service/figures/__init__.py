"""Figures of an experiment. Only `render` and what it imports load matplotlib."""

from typing import Annotated, Literal

from pydantic import AfterValidator, BaseModel, Field


def _one_line(text: str) -> str:
    if not text.isprintable():
        raise ValueError("must be one line of printable text")
    return text


Label = Annotated[str, Field(max_length=120), AfterValidator(_one_line)]
Scale = Literal["linear", "log"]


class FigureOptions(BaseModel):
    check: list[str] = Field([], description="By default, the most often violated of the spec's")
    statistic: list[str] = Field([], max_length=8, description="For `statistics` and `convergence`")
    x: str | None = Field(None, description="A swept parameter; by default, the first")
    y: str | None = Field(None, description="The heat map's other parameter")
    exponent: str | None = Field(None, description="For `decay`, in place of the printed one")
    theme: Literal["light", "dark"] = "light"
    replays: int = Field(1, ge=1, le=200, description="How many trials to replay, from the first")
    width: float = Field(7, ge=3, le=20, description="In inches")
    height: float | None = Field(
        None, ge=1.5, le=60, description="In inches; by default, as needed"
    )
    title: bool = Field(True, description="Whether to draw the title and the notes under it")
    xlabel: Label | None = Field(None, description="Plain text, in place of the figure's own")
    ylabel: Label | None = Field(None, description="Plain text, in place of the figure's own")
    xscale: Scale | None = Field(None, description="By default, the figure chooses")
    yscale: Scale | None = Field(None, description="By default, the figure chooses")
