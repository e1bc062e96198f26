"""Time mlogit_stats beside its peers. Needs R and the `bench` extra; run nothing else meanwhile."""

import argparse
import importlib
import json
import os
import pkgutil
import platform
import warnings
from importlib.metadata import version
from pathlib import Path
from typing import Any

from threadpoolctl import threadpool_info

import mlogit_stats as ms
from benchmarks import tables
from benchmarks.measure import Row
from benchmarks.peers import rscript
from mlogit_stats.errors import check_choice

TABLES = [module.name for module in pkgutil.iter_modules(tables.__path__)]
LINE = "{:<66} {:>10} {:>10} {:>8} {:>8}  {}"


def main() -> int:
    """Run the chosen rows. The exit status is 0 only if every one meets its target."""
    parser = argparse.ArgumentParser("python -m benchmarks", description=__doc__)
    parser.add_argument("table", nargs="*", help=f"any of {', '.join(TABLES)}; all by default")
    parser.add_argument("-k", default="", metavar="TEXT", help="only rows with this in their name")
    parser.add_argument("--json", type=Path, default=Path(__file__).with_name("results.json"))
    options = parser.parse_args()
    try:
        chosen = [(table, row) for table in options.table or TABLES for row in rows_of(table)]
    except ValueError as error:
        parser.error(str(error))
    chosen = [(table, row) for table, row in chosen if options.k.lower() in row.name.lower()]
    if not chosen:
        parser.error(f"No row has {options.k!r} in its name.")

    warnings.simplefilter("ignore", ms.SeparationWarning)  # some rows are separated on purpose
    warnings.filterwarnings("ignore", ".* bootstrap replicates were")  # among 500 levels
    setting, records = machine(), []
    print(*(f"{name}: {value}" for name, value in setting.items()), "", sep="\n")
    print(LINE.format("", "Ours", "Beside", "Ratio", "Target", ""))
    for table, row in chosen:
        records.append({"table": table, **run(row)})
        options.json.write_text(json.dumps({"machine": setting, "rows": records}, indent=2))
    verdicts = [record["verdict"] for record in records if record["verdict"]]
    print(f"\n{verdicts.count('met')} of {len(verdicts)} met. Written to {options.json}")
    return int(verdicts.count("met") < len(verdicts))


def rows_of(table: str) -> list[Row]:
    check_choice("table", table, TABLES)
    return list(importlib.import_module(f"{tables.__name__}.{table}").rows())


def run(row: Row) -> dict[str, Any]:
    target = "" if row.target is None else f"{'<=' if row.at_most else '>='}{row.target:g}"
    record: dict[str, Any] = {"name": row.name, "target": target}
    try:
        ours, beside = row.measure()
    except Exception as error:  # one broken row should not cost the others
        record["verdict"] = f"FAILED: {type(error).__name__}: {error}"
        figures = ["", "", ""]
    else:
        ratio = ours / beside if row.at_most else beside / ours
        met = row.target is None or (ratio <= row.target if row.at_most else ratio >= row.target)
        record |= {"ours": ours, "beside": beside, "unit": row.unit, "ratio": ratio}
        record["verdict"] = "" if row.target is None else "met" if met else "MISSED"
        figures = [f"{ours:.3g} {row.unit}", f"{beside:.3g} {row.unit}", f"{ratio:.2f}"]
    print(LINE.format(row.name, *figures, target, record["verdict"]), flush=True)
    return record


def machine() -> dict[str, str]:
    packages = ("numpy", "scipy", "pandas", "statsmodels", "scikit-learn")
    blas = [
        f"{pool['internal_api']} {pool['version']} ({pool.get('architecture')} kernel, "
        f"{pool['num_threads']} threads)"
        for pool in threadpool_info()
        if pool["user_api"] == "blas"
    ]
    return {
        "Machine": f"{platform.system()} on {platform.machine()}, {os.cpu_count()} cores",
        "Python": ", ".join([platform.python_version(), *(f"{p} {version(p)}" for p in packages)]),
        "BLAS": ", ".join(blas),
        "R": rscript('cat(R.version.string, "on", basename(dirname(extSoftVersion()[["BLAS"]])))'),
    }
