"""Molecular dynamics of liquid argon, small enough for plain Python. The jobs pictured run it."""

import argparse
import os
import random
from itertools import combinations, product

WELL_KELVIN, WELL_KJ, PICOSECONDS = 119.8, 0.996, 2.156  # the Lennard-Jones units
ROW, SIDE, STEP = 4, 4.3, 0.005
AXES = range(3)


def interact(places):
    """The forces on the atoms, and their potential energy."""
    forces, energy = [[0, 0, 0] for _ in places], 0
    for one, other in combinations(range(len(places)), 2):
        gap = [(places[one][a] - places[other][a] + SIDE / 2) % SIDE - SIDE / 2 for a in AXES]
        square = sum(part * part for part in gap)
        sixth = square**-3
        energy += 4 * sixth * (sixth - 1)
        for a in AXES:
            push = 24 * sixth * (2 * sixth - 1) / square * gap[a]
            forces[one][a] += push
            forces[other][a] -= push
    return forces, energy


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kelvin", type=float, required=True)
    parser.add_argument("--steps", type=int, required=True)
    parser.add_argument("--buffer-mib", type=int, default=1)
    asked = parser.parse_args()
    say = print if os.environ.get("SLURM_PROCID", "0") == "0" else str

    places = [[SIDE * n / ROW for n in cell] for cell in product(range(ROW), repeat=3)]
    speeds = [[random.gauss(0, (asked.kelvin / WELL_KELVIN) ** 0.5) for _ in AXES] for _ in places]
    trajectory = [b"\1" * asked.buffer_mib * 2**20]
    say(f"{len(places)} argon atoms at {asked.kelvin:g} K")
    for step in range(1, asked.steps + 1):
        forces, energy = interact(places)
        kelvin = WELL_KELVIN * sum(v * v for each in speeds for v in each) / (3 * len(places))
        thermostat = (1 + 0.02 * (asked.kelvin / kelvin - 1)) ** 0.5
        for place, speed, force in zip(places, speeds, forces, strict=True):
            for a in AXES:
                speed[a] = speed[a] * thermostat + force[a] * STEP
                place[a] += speed[a] * STEP
        trajectory.append([list(place) for place in places])
        if step % 250 == 0:
            time, per_mole = step * STEP * PICOSECONDS, energy * WELL_KJ / len(places)
            say(f"step {step:6}   {time:6.1f} ps   T = {kelvin:5.1f} K   U = {per_mole:.3f} kJ/mol")


if __name__ == "__main__":
    main()
