"""python -m tests.faults --schedules 500"""

import argparse
import asyncio
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

from tests.faults.campaign import run_campaign
from tests.faults.schedules import make_schedule
from tests.faults.site import Site, start_planes


def parse_arguments():
    parser = argparse.ArgumentParser(prog="python -m tests.faults", description="Run the fault campaign.")
    parser.add_argument("--schedules", type=int, default=40, help="how many, with consecutive seeds")
    parser.add_argument("--seed", type=int, default=0, help="the first seed")
    parser.add_argument("--replay", type=int, nargs="+", metavar="SEED", help="run these seeds instead")
    parser.add_argument("--jobs", type=int, default=12, help="how many run side by side")
    parser.add_argument("--sabotage", choices=["order", "kept", "scope", "completion"], help="break Unwind on purpose")
    arguments = parser.parse_args()
    if min(arguments.schedules, arguments.jobs) < 1 or min(arguments.replay or [arguments.seed]) < 0:
        parser.error("--schedules and --jobs must be positive, and seeds not negative")
    return arguments


def table(title, counts):
    print(f"\n{title}")
    for label, count in sorted(counts.items()):
        print(f"  {label:<24}{count:>6}")


async def main(arguments, planes, folder):
    seeds = dict.fromkeys(arguments.replay or range(arguments.seed, arguments.seed + arguments.schedules))
    began = time.monotonic()

    def report(result):
        schedule = result.schedule
        line = f"seed {schedule.seed:<5} {schedule.door:<6} {result.seconds:5.1f}s  {result.verdict}"
        print(f"{line}  exits {result.exits}  {', '.join(result.struck)}", file=sys.stderr, flush=True)
        if result.violations:
            (folder / f"{schedule.seed}.txt").write_text(str(result))

    async with Site(planes) as site:
        schedules = [make_schedule(seed) for seed in seeds]
        results = await run_campaign(site, schedules, arguments.jobs, arguments.sabotage, report)
        strays = site.stray_writes()

    objects = sum(len(schedule.stack.nodes) for schedule in schedules)
    print(f"{len(results)} schedules, {objects} objects, {time.monotonic() - began:.0f} s, {arguments.jobs} at a time")
    table(f"Faults that struck ({site.restarts} restarts, shared)", sum((each.struck for each in results), Counter()))
    table("Doors", Counter(each.door + ", all types" * each.all_types for each in schedules))
    table(
        "CLI exit codes", Counter(str(code) for each in results if each.schedule.door == "cli" for code in each.exits)
    )
    table("Verdicts", Counter(each.verdict for each in results))
    print(f"\nWrites outside every schedule: {len(strays)}", *sorted(set(strays)), sep="\n  ")
    failed = [each for each in results if each.violations]
    for result in failed:
        print(f"seed {result.schedule.seed}: {result.verdict}: {result.violations[0].text.strip().splitlines()[-1]}")
    if failed:
        seeds = " ".join(str(each.schedule.seed) for each in failed)
        sabotage = f" --sabotage {arguments.sabotage}" if arguments.sabotage else ""
        print(f"\nEach failure's story is in {folder}. A seed fixes the stack and the faults, but not the timing.")
        print(f"To replay: python -m tests.faults --replay {seeds}{sabotage}")
    return 1 if failed or strays else 0


if __name__ == "__main__":
    arguments = parse_arguments()
    with start_planes() as planes:
        folder = Path(tempfile.mkdtemp(prefix="unwind-failures-"))
        code = asyncio.run(main(arguments, planes, folder))
    if not any(folder.iterdir()):
        folder.rmdir()
    sys.exit(code)
