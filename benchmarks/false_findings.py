"""The false-positive rate and power of `compare`, for F1 differences between simulated models.

python benchmarks/false_findings.py
"""

import numpy as np

from thinc_humor.metrics.scores import F1
from thinc_humor.metrics.significance import compare_configurations

REPEAT_COUNT = 2000
DESIGNS = {
    "two runs, 1,000 texts": (1000, [1.2] * 2, 1, 0),
    "two runs, 100 texts": (100, [1.2] * 2, 1, 0),
    "ten runs, 300 texts: any of nine": (300, [1.2] * 10, 1, 0),
    "three seeds each, which differ in skill, 300 texts": (300, [1.2] * 2, 3, 0.2),
    "a planted difference, 1,000 texts": (1000, [1.2, 1.45], 1, 0),
}
"""The arguments of `simulate_comparison`, after `repeat`."""


def simulate_comparison(
    repeat: int, text_count: int, skills: list[float], seed_count: int, skill_deviation: float
) -> tuple[bool, float]:
    """Return whether any model differs significantly from the first, and the second model's difference."""
    generator = np.random.default_rng(repeat)
    labels = (generator.random(text_count) < 0.6).astype(int)
    text_effects = generator.normal(size=text_count)
    signs = 2 * labels - 1
    models = [
        {
            seed: generator.normal(skill, skill_deviation) * signs + generator.normal(text_effects, 0.4) >= 0
            for seed in range(seed_count)
        }
        for skill in skills
    ]
    _, differences = compare_configurations(F1, labels, models)
    return any(difference.significant for difference in differences), differences[0].value


def main() -> None:
    for name, design in DESIGNS.items():
        outcomes = [simulate_comparison(repeat, *design) for repeat in range(REPEAT_COUNT)]
        rejection_rate, mean_difference = np.mean(outcomes, axis=0)
        print(f"{name:52} {rejection_rate:6.1%} significant, mean difference {mean_difference:+.3f}")


if __name__ == "__main__":
    main()
