"""Figures of an experiment. Only `render` and what it imports load matplotlib."""

from typing import Literal

from pydantic import BaseModel, Field


class FigureOptions(BaseModel):
    check: list[str] = Field([], description="By default, the most often violated of the spec's")
    statistic: list[str] = Field([], max_length=8, description="For `statistics` and `convergence`")
    x: str | None = Field(None, description="A swept parameter; by default, the first")
    y: str | None = Field(None, description="The heat map's other parameter")
    exponent: str | None = Field(None, description="For `decay`, in place of the printed one")
    theme: Literal["light", "dark"] = "light"
    replays: int = Field(1, ge=1, le=200, description="How many trials to replay, from the first")
