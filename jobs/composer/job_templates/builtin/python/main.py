"""Estimates pi by throwing darts, and writes a table and a picture of the result."""

import random
from pathlib import Path

DARTS = 2_000_000
DRAWN = 2_000


def main() -> None:
    hits = 0
    rows = ["darts,estimate"]
    dots = []
    for thrown in range(1, DARTS + 1):
        x, y = random.random(), random.random()
        is_hit = x * x + y * y <= 1
        hits += is_hit
        if thrown <= DRAWN:
            colour = "#2563eb" if is_hit else "#f59e0b"
            dots.append(f'<circle cx="{x:.3f}" cy="{1 - y:.3f}" r="0.005" fill="{colour}"/>')
        if thrown % (DARTS // 10) == 0:
            print(f"{thrown:>9,} darts: pi is about {4 * hits / thrown:.5f}")
            rows.append(f"{thrown},{4 * hits / thrown}")

    Path("estimates.csv").write_text("\n".join(rows) + "\n")
    frame = '<svg xmlns="http://www.w3.org/2000/svg" width="480" height="480" viewBox="0 0 1 1">'
    Path("darts.svg").write_text("\n".join([frame, *dots, "</svg>"]))
    print("Wrote estimates.csv and darts.svg")


if __name__ == "__main__":
    main()
