"""python -m tests.differential --seeds 1000"""

import argparse
import sys
import time
from collections import Counter

from tests.differential.comparison import compare
from tests.differential.site import Site

_BATCH = 50


def main():
    description = "Compare Unwind with kubectl and helm on seeded stacks."
    parser = argparse.ArgumentParser(prog="python -m tests.differential", description=description)
    parser.add_argument("--seeds", type=int, default=_BATCH, help="how many, one after the other")
    parser.add_argument("--first", type=int, default=0, help="the first seed")
    parser.add_argument("--unwind", help="test this program instead of the checkout's, such as an earlier release")
    arguments = parser.parse_args()
    seeds = range(arguments.first, arguments.first + arguments.seeds)
    began, verdicts = time.monotonic(), []
    with Site([arguments.unwind]) if arguments.unwind else Site() as site:
        for start in range(0, len(seeds), _BATCH):
            batch = compare(site, seeds[start : start + _BATCH])
            verdicts += batch
            for verdict in batch:
                if verdict.faults:
                    print(verdict)
            print(f"{len(verdicts)} seeds in {time.monotonic() - began:.0f} s", flush=True)
    failed = sorted(verdict.stack.seed for verdict in verdicts if verdict.faults)
    print(f"{sum(not (verdict.faults or verdict.stated) for verdict in verdicts)} seeds ended alike")
    for reason, count in Counter(reason for verdict in verdicts for reason in set(verdict.stated)).most_common():
        print(f"{count} differ as the plan states: {reason}")
    print(f"{len(failed)} failed", *failed)
    return bool(failed)


if __name__ == "__main__":
    sys.exit(main())
