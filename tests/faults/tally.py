"""One line of JSON for each schedule that has run, so that batches add up and a stopped one can go on."""

import json
from collections import Counter


def read_tally(path):
    return [json.loads(line) for line in path.read_text().splitlines()] if path.exists() else []


def add_to_tally(path, commit, result):
    schedule = result.schedule
    row = {"commit": commit, "seed": schedule.seed, "verdict": result.verdict, "seconds": round(result.seconds, 1)}
    row |= {"objects": len(schedule.stack.nodes), "features": schedule.features, "struck": result.struck}
    with path.open("a") as file:
        file.write(json.dumps(row) + "\n")


def summary(rows):
    """A seed that ran more than once counts each time."""
    tables = {
        "Verdicts, by commit": Counter(f"{row['commit']} {row['verdict']}" for row in rows),
        "Schedules with": Counter(feature for row in rows for feature in row["features"]),
        "Faults that struck": sum((Counter(row["struck"]) for row in rows), Counter()),
    }
    seeds, objects = len({row["seed"] for row in rows}), sum(row["objects"] for row in rows)
    yield f"{len(rows)} schedules, {seeds} seeds, {objects} objects"
    for title, counts in tables.items():
        yield f"\n{title}"
        yield from (f"  {label:<40}{count:>6}" for label, count in sorted(counts.items()))
