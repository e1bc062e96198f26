"""Write results into the performance page, and draw its plot: python -m benchmarks.page [JSON]."""

import json
import sys
from pathlib import Path
from typing import Any

import pandas as pd
from matplotlib.figure import Figure

DOCS = Path(__file__).parents[1] / "docs"


def figure(value: float) -> str:
    return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"


def markdown(header: list[str], rows: list[list[str]]) -> str:
    return "\n".join(f"| {' | '.join(row)} |" for row in [header, ["---"] * len(header), *rows])


def marked(row: Any, text: str) -> str:
    return f"**{text}**" if row.verdict == "MISSED" else text


def listed(rows: pd.DataFrame) -> str:
    def cost(value: float, unit: str) -> str:
        if unit == "s" and value < 1:
            value, unit = 1000 * value, "ms"
        return f"{figure(value)} {unit}".strip()

    return markdown(
        ["Work", "Beside", "Ours", "Theirs", "Ratio", "Target"],
        [
            [
                row.work,
                row.peer,
                cost(row.ours, row.unit),
                cost(row.beside, row.unit),
                marked(row, figure(row.ratio)),
                row.target.replace(">=", "≥ ").replace("<=", "≤ "),
            ]
            for row in rows.itertuples()
        ],
    )


def crossed(rows: pd.DataFrame) -> str:
    """Calls down the side, and the fits that they follow along the top."""
    cells: dict[str, dict[str, str]] = {}
    for row in rows.itertuples():
        if row.work == "fit and pass":
            cells.setdefault("*The fit, ms*", {})[row.peer] = figure(1000 * row.ours)
            cells.setdefault("*A pass, ms*", {})[row.peer] = figure(1000 * row.beside)
        else:
            share = f"{row.ratio:.2f}" if row.ratio < 10 else f"{row.ratio:.0f}"
            cells.setdefault(row.work, {})[row.peer] = marked(row, share)
    cases = list(rows["peer"].unique())
    return markdown(
        ["Call", *cases],
        [[call, *(each.get(case, "") for case in cases)] for call, each in cells.items()],
    )


def draw(rows: pd.DataFrame) -> None:
    rows = rows[::-1]
    labels = (rows["work"] + ": " + rows["peer"]).tolist()
    plot = Figure(figsize=(8, 0.9 + 0.24 * len(rows)), layout="constrained")
    axes = plot.subplots()
    axes.scatter(rows["ratio"], labels, color="#0072B2", label="measured", zorder=3)
    axes.scatter(
        rows["target"].str[2:].astype(float), labels, s=90, c="black", marker="|", label="target"
    )
    axes.set(xscale="log", xlim=(1, None), xlabel="Times faster than the peer")
    axes.xaxis.set_major_formatter("{x:g}")
    axes.grid(color="0.92")
    axes.legend(loc="lower right")
    plot.savefig(DOCS / "images" / "speed.png", dpi=90)


def main() -> None:
    paths = sys.argv[1:] or [Path(__file__).with_name("results.json")]
    runs = [json.loads(Path(path).read_text()) for path in paths]
    rows = pd.DataFrame([row for run in runs for row in run["rows"]]).dropna(subset="ratio")
    rows = rows.drop_duplicates("name", keep="last")
    parts = rows["name"].str.rsplit(" | ", n=1)
    rows = rows.assign(work=parts.str[0].str.replace("|", r"\|"), peer=parts.str[1])

    blocks = {
        name: (crossed if name.startswith("calls") else listed)(table)
        for name, table in rows.groupby("table")
    }
    blocks["machine"] = "\n".join(f"- {key}: {value}" for key, value in runs[0]["machine"].items())
    page = (DOCS / "performance.md").read_text(encoding="utf-8")
    for name, block in blocks.items():
        start, end = f"<!-- {name} -->", "<!-- end -->"
        before, _, rest = page.partition(start)
        page = f"{before}{start}\n\n{block}\n\n{end}{rest.partition(end)[2]}"
    (DOCS / "performance.md").write_text(page, encoding="utf-8")
    draw(rows[rows["table"] == "fitting"])


if __name__ == "__main__":
    main()
