"""The rate constant of a first-order reaction. The form's values are environment variables."""

import math
import os
from pathlib import Path

GAS_CONSTANT = 8.314462618  # J / (mol K)
JOULES_PER_MOLE = {"kJ/mol": 1000, "kcal/mol": 4184, "eV": 96485.33212}


def main() -> None:
    temperature = float(os.environ["temperature"])
    energy = float(os.environ["energy"]) * JOULES_PER_MOLE[os.environ["unit"]]
    rate = float(os.environ["factor"]) * math.exp(-energy / (GAS_CONSTANT * temperature))

    if os.environ["decay"] == "yes" and rate:
        rows = [f"{step / 4 / rate:.6g},{math.exp(-step / 4):.6g}" for step in range(21)]
        results = Path(os.environ["results"])
        results.mkdir(parents=True, exist_ok=True)
        (results / "decay.csv").write_text("\n".join(["seconds,fraction_left", *rows, ""]))

    print(f"k = {rate:.4g} /s")


if __name__ == "__main__":
    main()
