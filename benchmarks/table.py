"""One line of results: ours, beside a peer or a floor that was measured in the same run."""

from dataclasses import dataclass
from importlib import import_module


@dataclass(frozen=True)
class Line:
    """`reference` is a peer, which we should beat, or a floor, which we should come near."""

    what: str
    ours: float
    against: str
    reference: float
    unit: str = "s"
    is_floor: bool = False

    @property
    def gap(self) -> float:
        return self.ours / self.reference

    def __str__(self) -> str:
        verdict = (
            f"{self.gap:.2f}× the floor"
            if self.is_floor
            else f"{1 / self.gap:,.1f}× faster"
            if self.gap <= 1
            else f"{self.gap:.1f}× slower"
        )
        ours, theirs = self._amount(self.ours), self._amount(self.reference)
        return f"| {self.what} | {ours} | {self.against} | {theirs} | {verdict} |"

    def _amount(self, value: float) -> str:
        if self.unit == "s" and value < 1:
            return f"{value * 1e3:.3g} ms" if value >= 1e-3 else f"{value * 1e6:.3g} µs"
        return f"{value:,.0f} {self.unit}" if value >= 100 else f"{value:.3g} {self.unit}"


HEADER = "| what | ours | against | theirs | ratio |\n|---|---:|---|---:|---:|"


def section(name: str) -> list[Line]:
    print(f"\n## {name}\n\n{HEADER}")
    lines = []
    for line in import_module(f"benchmarks.{name}").measure():
        print(line, flush=True)
        lines.append(line)
    return lines
