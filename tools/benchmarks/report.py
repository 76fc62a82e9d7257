"""Turns readings into Markdown tables."""

import statistics
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from benchmarks.engines import Baseline, Engine, Reading, Weft
from benchmarks.suite import Case, TrainingCase

# Every round's reading. An engine that failed on a case has none for it.
Results = dict[Case, dict[Engine, list[Reading]]]


@dataclass(frozen=True)
class Column:
    title: str
    value: Callable[[Case], float | None]
    is_ratio: bool = False

    def format(self, value: float | None) -> str:
        if value is None:
            return "failed"
        if self.is_ratio:
            return f"{value:.2f}x"
        return f"{value:.0f}" if value >= 100 else f"{value:#.3g}".rstrip(".")

    def geometric_mean(self, cases: Sequence[Case]) -> float | None:
        values = [value for case in cases if (value := self.value(case)) is not None]
        return statistics.geometric_mean(values) if len(values) == len(cases) else None


@dataclass(frozen=True)
class Report:
    results: Results
    engines: Sequence[Engine]

    def median(self, case: Case, engine: Engine, quantity: str) -> float | None:
        values: list[float] = [getattr(each, quantity) for each in self.results[case][engine]]
        return statistics.median(values) if values else None

    def columns(self, quantity: str, unit: str) -> list[Column]:
        def column(engine: Engine) -> Column:
            title = f"{engine.title}, {unit}"
            return Column(title, lambda case: self.median(case, engine, quantity))

        return [column(engine) for engine in self.engines]

    def build_speedup_columns(
        self, quantity: str, baselines: Sequence[Baseline], name: str = ""
    ) -> list[Column]:
        """The least of the baselines' values over the first weft's, if both sides were measured."""
        competitors = [baseline for baseline in baselines if baseline in self.engines]
        weft = self.engines[0]
        if not competitors or not isinstance(weft, Weft):
            return []
        compared: list[Engine] = [weft, *competitors]

        def ratio(case: Case) -> float | None:
            medians = [self.median(case, engine, quantity) for engine in compared]
            ours, *theirs = (median or 0.0 for median in medians)
            return min(theirs) / ours if all(medians) else None

        prefix = "Memory ratio to" if quantity == "peak_rss_mb" else "Speedup over"
        title = f"{prefix} {name if len(competitors) > 1 else competitors[0].title}"
        return [Column(title, ratio, is_ratio=True)]

    def format_largest_errors(self) -> str:
        errors = {
            engine: [each.error for row in self.results.values() for each in row[engine]]
            for engine in self.engines
        }
        return ", ".join(f"{key.title} {max(found):.1e}" for key, found in errors.items() if found)


def format_table(cases: Sequence[Case], columns: Sequence[Column]) -> str:
    rows = [["Network", "Batch", *(column.title for column in columns)]]
    rows.append(["---", *["---:"] * (len(columns) + 1)])
    for case in cases:
        cells = (column.format(column.value(case)) for column in columns)
        rows.append([case.network.title, str(case.batch), *cells])
    # ncnn has no fast 3-D convolution, and a mean that includes C3D flatters weft beside it.
    planar = [case for case in cases if case.network.is_2d or isinstance(case, TrainingCase)]
    groups = {"**Geometric mean**": cases, "Without C3D": planar if planar != cases else []}
    for title, group in groups.items():
        if len(group) > 1:
            means = (column.format(column.geometric_mean(group)) for column in columns)
            rows.append([title, "", *means])
    return "\n".join(f"| {' | '.join(row)} |" for row in rows)
