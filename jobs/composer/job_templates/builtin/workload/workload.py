"""Keeps some cores busy while holding some memory, and reports what that took."""

import argparse
import multiprocessing
import os
import time


def spin(seconds: float) -> None:
    deadline = time.monotonic() + seconds
    while time.monotonic() < deadline:
        pass


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cores", type=int, default=1)
    parser.add_argument("--megabytes", type=int, default=200)
    parser.add_argument("--seconds", type=int, default=30)
    asked = parser.parse_args()

    # The other cores start first, so that the memory is counted once.
    others = [
        multiprocessing.Process(target=spin, args=(asked.seconds,)) for _ in range(asked.cores - 1)
    ]
    for process in others:
        process.start()
    held = b"x" * (asked.megabytes * 1024**2)
    print(f"Holding {len(held) // 1024**2} MiB and working on {asked.cores} core(s).")

    for second in range(1, asked.seconds + 1):
        spin(1)
        if second % 5 == 0:
            print(f"{second} of {asked.seconds} s")
    for process in others:
        process.join()
    print(f"Used {sum(os.times()[:4]):.1f} s of CPU time.")


if __name__ == "__main__":
    main()
