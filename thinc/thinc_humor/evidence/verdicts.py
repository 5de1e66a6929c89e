"""Verdicts on theories, hypotheses and proxies, their multiplicity correction, and which theory leads."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, field, replace
from enum import StrEnum, auto
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy import stats

from thinc_humor.datasets.clusters import RowCounts
from thinc_humor.metrics.significance import SIGNIFICANCE_LEVEL, Estimate, adjust_holm

MIN_TEXTS_PER_CLASS = 30
"""With fewer distinct texts of a class, an AUROC is too far from normally distributed to be tested."""
MAX_MAIN_HYPOTHESES = 2


class VerdictLabel(StrEnum):
    """The outcome of a test. The members are in the order in which theories are ranked."""

    SUPPORTED = "supported"
    INCONCLUSIVE = "inconclusive"
    CONTRADICTED = "contradicted"


class SkipReason(StrEnum):
    """Why a claim was not tested."""

    TOO_FEW_TEXTS = "too_few_texts"
    CONSTANT_SCORE = "constant_score"
    NO_CONTROLS = "no_controls"


@dataclass
class NullDistribution:
    """The two null distributions of a claim's AUROC. A significant AUROC lies in the tail of both.

    Attributes
    ----------
    control_mean, control_scale, degrees_of_freedom : float, float, int
        Student's t, fitted to the AUROCs of the claim with its series replaced by control series.
    shuffled_standard_error : float
        Standard deviation of the normal distribution around 0.5 that shuffled labels give.
    """

    control_mean: float
    control_scale: float
    degrees_of_freedom: int
    shuffled_standard_error: float

    def compute_p_value(self, auroc: float) -> float:
        """Return the larger of the two-sided p values of `auroc` under the two distributions."""
        effect = auroc - 0.5
        t_statistic = np.sign(effect) * (auroc - self.control_mean) / self.control_scale
        shuffled_tail = stats.norm.sf(abs(effect) / self.shuffled_standard_error)
        control_tail = stats.t.sf(t_statistic, self.degrees_of_freedom)
        return min(2 * float(max(shuffled_tail, control_tail)), 1.0)

    def compute_chance_range(self, level: float) -> Estimate:
        """Return the control mean, with the range of AUROCs whose p value is at least `level`."""
        shuffled_margin = float(stats.norm.isf(level / 2)) * self.shuffled_standard_error
        control_margin = float(stats.t.isf(level / 2, self.degrees_of_freedom)) * self.control_scale
        low = min(0.5 - shuffled_margin, self.control_mean - control_margin)
        high = max(0.5 + shuffled_margin, self.control_mean + control_margin)
        return Estimate(self.control_mean, max(low, 0.0), min(high, 1.0))


@dataclass(kw_only=True)
class Verdict:
    """The test of one claim: a theory, a hypothesis or a proxy.

    `correct_verdicts` sets `label`, `p_holm`, `chance` and `family_size`. The other fields do not depend on
    any other claim.

    Attributes
    ----------
    auroc : Estimate
        AUROC of the claim's unfitted score. Above 0.5, the texts differ in the predicted direction.
    p : float
        Two-sided, uncorrected p value. It is 1 for an untested claim.
    skip_reason : SkipReason, optional
        Set if the claim was not tested.
    null : NullDistribution, optional
        None for an untested claim, and for a verdict read from a run's metrics.
    label : VerdictLabel
        Inconclusive unless `p_holm` is significant.
    p_holm : float, optional
        `p` after Holm's correction. None in a stored run whose verdicts were not corrected.
    chance : Estimate
        Mean of the control AUROCs, with the range of AUROCs that are inconclusive after the correction.
    family_size : int
        Number of tested claims in the correction.
    """

    auroc: Estimate
    p: float = 1.0
    skip_reason: SkipReason | None = None
    null: NullDistribution | None = None
    label: VerdictLabel = VerdictLabel.INCONCLUSIVE
    p_holm: float | None = None
    chance: Estimate = field(default_factory=lambda: Estimate(0.5, 0.0, 1.0))
    family_size: int = 0

    @property
    def is_supported(self) -> bool:
        """Whether `label` is supported."""
        return self.label == VerdictLabel.SUPPORTED

    @property
    def is_as_predicted(self) -> bool:
        """Whether the effect has the predicted sign, significant or not."""
        return self.auroc.value > 0.5

    @property
    def is_significant_only_uncorrected(self) -> bool:
        """Whether `p` is significant and `p_holm` is not."""
        return self.label == VerdictLabel.INCONCLUSIVE and self.p < SIGNIFICANCE_LEVEL

    def to_metrics(self, key: str = "") -> dict[str, float]:
        """Return the AUROC, the p values and the chance range as metrics below `key`."""
        p_values = {"p": self.p, "p_holm": self.p_holm}
        return _prefix_metrics(
            key, {**self.auroc.metrics("auroc"), **p_values, **self.chance.metrics("chance")}
        )


@dataclass
class TheoryResult:
    """The verdicts and the share of one theory on one set of rows.

    Attributes
    ----------
    verdict : Verdict
        The test of all of the theory's proxies together.
    rank : float
        Fraction of random theories, made of real series in random directions, with at least its AUROC.
    hypotheses, proxies : dict of str to Verdict
        The tests by hypothesis name and by proxy name. Empty if read from a run's metrics.
    share, unique, cost : Estimate, optional
        See `attribution.TheoryShare`. None if there are too few dev rows, or no model was fitted.
    ahead_of : list of str
        The theories whose shares are significantly smaller.
    """

    verdict: Verdict
    rank: float
    hypotheses: dict[str, Verdict] = field(default_factory=dict)
    proxies: dict[str, Verdict] = field(default_factory=dict)
    share: Estimate | None = None
    unique: Estimate | None = None
    cost: Estimate | None = None
    ahead_of: list[str] = field(default_factory=list)

    @classmethod
    def from_metrics(cls, label: str, metrics: Mapping[str, float], key: str) -> Self:
        """Read the result that `to_metrics` stored below `key` in `metrics`. `label` is its verdict."""

        def read_optional_estimate(name: str) -> Estimate | None:
            return Estimate.from_metrics(metrics, f"{key}/{name}") if f"{key}/{name}" in metrics else None

        verdict = Verdict(
            label=VerdictLabel(label),
            auroc=Estimate.from_metrics(metrics, f"{key}/auroc"),
            p=metrics[f"{key}/p"],
            p_holm=metrics.get(f"{key}/p_holm"),
            chance=Estimate.from_metrics(metrics, f"{key}/chance"),
        )
        share, unique, cost = map(read_optional_estimate, ("share", "unique", "cost"))
        return cls(verdict, metrics[f"{key}/rank"], share=share, unique=unique, cost=cost)

    @property
    def supported_fraction(self) -> float:
        """Fraction of the hypotheses that are supported."""
        return float(np.mean([verdict.is_supported for verdict in self.hypotheses.values()]))

    def select_main_hypotheses(self) -> list[str]:
        """Return the names of the hypotheses with the largest effects in the direction of the theory's own.

        The first is always returned, and a further one only if its effect has that direction.
        """
        sign = 1 if self.verdict.is_as_predicted else -1
        effects = {name: sign * (verdict.auroc.value - 0.5) for name, verdict in self.hypotheses.items()}
        first, *others = sorted(effects, key=effects.__getitem__, reverse=True)[:MAX_MAIN_HYPOTHESES]
        return [first, *(name for name in others if effects[name] > 0)]

    def to_metrics(self, key: str = "") -> dict[str, float]:
        """Return the theory's numbers as metrics below `key`."""
        values = {"p": self.verdict.p, "p_holm": self.verdict.p_holm, "rank": self.rank}
        for name, estimate in self._estimates.items():
            values.update(estimate.metrics(name) if estimate else {})
        return _prefix_metrics(key, values)

    def to_dict(self) -> dict[str, Any]:
        """Return the theory's entry in the output of `compare --json`."""
        verdict = self.verdict
        estimates = {name: estimate and asdict(estimate) for name, estimate in self._estimates.items()}
        values = {"verdict": verdict.label.value, "p": verdict.p, "p_holm": verdict.p_holm, "rank": self.rank}
        return {**values, **estimates}

    @property
    def _estimates(self) -> dict[str, Estimate | None]:
        shares = {"share": self.share, "unique": self.unique, "cost": self.cost}
        return {"auroc": self.verdict.auroc, "chance": self.verdict.chance, **shares}


@dataclass
class SampleSummary:
    """The size and design of the sample on which theories were tested.

    Attributes
    ----------
    counts : RowCounts
        The texts or pairs of the sample.
    text_count, row_count : int
        Number of compared texts, without and with repeats.
    positive_text_count : int
        Number of distinct jokes, or of distinct texts of the class.
    minority_count : int
        Number of distinct texts in the smaller class.
    is_paired, is_stratified : bool
        Whether texts were compared only within their pair, or only within their context.
    is_class : bool
        Whether the sample is one class of several against the rest.
    """

    counts: RowCounts
    text_count: int
    positive_text_count: int
    row_count: int
    minority_count: int
    is_paired: bool = False
    is_stratified: bool = False
    is_class: bool = False


class ConclusionKind(StrEnum):
    """The overall outcome of the theory tests. The first member that applies is used."""

    TOO_FEW_TEXTS = auto()
    NONE_TESTED = auto()
    NONE_SUPPORTED = auto()
    CLASSES_SUPPORTED = auto()
    THEORIES_SUPPORTED = auto()


@dataclass
class Conclusion:
    """Which theories explain the target best.

    Attributes
    ----------
    kind : ConclusionKind
        The overall outcome.
    tested_count : int
        Number of theories that were tested.
    supported : list of str
        The supported theories, strongest first.
    leaders : list of str
        The supported theories whose share is not significantly below that of the strongest.
    max_p_holm : float
        The largest corrected p value among the leaders, or 1 without any.
    supported_class_count : int
        For a multiclass target, the number of classes for which any theory is supported.
    unsupported_top_share : str, optional
        The theory with the largest share, if it is not supported.
    """

    kind: ConclusionKind
    tested_count: int
    supported: list[str]
    leaders: list[str]
    max_p_holm: float
    supported_class_count: int
    unsupported_top_share: str | None


@dataclass
class TheoryResults:
    """The results of all theories on one dataset, subgroup or class.

    Attributes
    ----------
    theories : dict of str to TheoryResult
        With `classes`, each theory has the verdicts of its best class, and its share over all classes.
    sample : SampleSummary
        The tested rows.
    gain : Estimate, optional
        Reduction in held-out loss from all theories together, relative to a constant prediction.
    classes : dict of str to TheoryResults
        For a multiclass target, the results of each class against the rest.
    """

    theories: dict[str, TheoryResult]
    sample: SampleSummary
    gain: Estimate | None = None
    classes: dict[str, TheoryResults] = field(default_factory=dict)

    @classmethod
    def from_classes(cls, classes: dict[str, TheoryResults]) -> Self:
        """Combine the one-vs-rest results of `classes`, by taking each theory's result for its best class."""
        largest = max(classes.values(), key=lambda results: results.sample.minority_count)
        combined = cls({}, replace(largest.sample, is_class=False), classes=classes)
        for theory in largest.theories:
            combined.theories[theory] = classes[str(combined.get_best_class(theory))].theories[theory]
        return combined

    @property
    def has_shares(self) -> bool:
        """Whether there are several theories, and a significantly positive gain to divide among them."""
        return self.gain is not None and self.gain.low > 0 and len(self.theories) > 1

    @property
    def verdict_labels(self) -> dict[str, str]:
        """The label of each theory's verdict."""
        return {name: result.verdict.label.value for name, result in self.theories.items()}

    @property
    def ranked(self) -> dict[str, TheoryResult]:
        """The theories by label, then by descending AUROC. Supported ones are by share if `has_shares`."""

        def get_sort_key(name: str) -> tuple[int, float]:
            verdict, share = self.theories[name].verdict, self.theories[name].share
            strength = share if share and self.has_shares and verdict.is_supported else verdict.auroc
            return list(VerdictLabel).index(verdict.label), -strength.value

        return {name: self.theories[name] for name in sorted(self.theories, key=get_sort_key)}

    @property
    def conclusion(self) -> Conclusion:
        """The decision on which theories lead."""
        verdicts = {name: result.verdict for name, result in self.ranked.items()}
        tested_count = sum(not verdict.skip_reason for verdict in verdicts.values())
        supported = [name for name, verdict in verdicts.items() if verdict.is_supported]
        conditions = {
            ConclusionKind.TOO_FEW_TEXTS: self.sample.minority_count < MIN_TEXTS_PER_CLASS,
            ConclusionKind.NONE_TESTED: not tested_count,
            ConclusionKind.NONE_SUPPORTED: not supported,
            ConclusionKind.CLASSES_SUPPORTED: bool(self.classes),
            ConclusionKind.THEORIES_SUPPORTED: True,
        }
        trailing = self.theories[supported[0]].ahead_of if supported and self.has_shares else []
        leaders = [name for name in supported if name not in trailing]
        shares = {name: result.share.value for name, result in self.theories.items() if result.share}
        top_share = max(shares, key=shares.__getitem__) if self.has_shares else None
        return Conclusion(
            kind=next(kind for kind, applies in conditions.items() if applies),
            tested_count=tested_count,
            supported=supported,
            leaders=leaders,
            max_p_holm=max((verdicts[name].p_holm or 0.0 for name in leaders), default=1.0),
            supported_class_count=len(
                {name for theory in verdicts for name in self.get_supported_classes(theory)}
            ),
            unsupported_top_share=None if top_share in supported else top_share,
        )

    def get_best_class(self, theory: str) -> str | None:
        """Return the class with the smallest p value for `theory`, preferring the predicted direction."""

        def get_sort_key(name: str) -> tuple[bool, float, float]:
            verdict = self.classes[name].theories[theory].verdict
            return verdict.is_as_predicted, -verdict.p, verdict.auroc.value

        return max(self.classes, key=get_sort_key, default=None)

    def get_supported_classes(self, theory: str) -> list[str]:
        """Return the names of the classes for which `theory` is supported."""
        return [
            name for name, results in self.classes.items() if results.theories[theory].verdict.is_supported
        ]

    def to_metrics(self, prefix: str) -> dict[str, float]:
        """Return every theory's numbers as metrics named `prefix`/THEORY/NAME."""
        metrics: dict[str, float] = {}
        for name, result in self.theories.items():
            metrics |= result.to_metrics(f"{prefix}/{name}")
        return metrics


def correct_verdicts[Key](family: Mapping[Key, Verdict]) -> dict[Key, Verdict]:
    """Apply Holm's correction to the tested verdicts of `family`, and return them with their labels."""
    p_values = {key: verdict.p for key, verdict in family.items() if verdict.null}
    adjusted = dict(zip(p_values, adjust_holm(list(p_values.values())), strict=True))
    # Holm's method rejects exactly the tests whose p value is under the level of the step at which it stops.
    level = SIGNIFICANCE_LEVEL / max(sum(p >= SIGNIFICANCE_LEVEL for p in adjusted.values()), 1)
    corrected = {}
    for key, verdict in family.items():
        p_holm = adjusted.get(key, 1.0)
        significant_label = VerdictLabel.SUPPORTED if verdict.is_as_predicted else VerdictLabel.CONTRADICTED
        corrected[key] = replace(
            verdict,
            label=significant_label if p_holm < SIGNIFICANCE_LEVEL else VerdictLabel.INCONCLUSIVE,
            p_holm=p_holm,
            chance=verdict.null.compute_chance_range(level) if verdict.null else verdict.chance,
            family_size=len(p_values),
        )
    return corrected


def correct_results[Key](
    results: Mapping[Key, Mapping[str, TheoryResult]],
) -> dict[Key, dict[str, TheoryResult]]:
    """Correct all verdicts of `results`, which are by sample (such as a class or subgroup) and by theory.

    The theories form one family, as do the hypotheses of one theory, and its proxies. Each family spans
    all samples.
    """

    def correct_family(family: Mapping[Key, Mapping[str, Verdict]]) -> dict[Key, dict[str, Verdict]]:
        verdicts = correct_verdicts(
            {(key, name): family[key][name] for key in family for name in family[key]}
        )
        return {key: {name: verdicts[key, name] for name in family[key]} for key in family}

    theories = correct_family(
        {key: {name: result.verdict for name, result in results[key].items()} for key in results}
    )
    corrected: dict[Key, dict[str, TheoryResult]] = {key: {} for key in results}
    for name in next(iter(results.values()), ()):
        hypotheses = correct_family({key: results[key][name].hypotheses for key in results})
        proxies = correct_family({key: results[key][name].proxies for key in results})
        for key in results:
            corrected[key][name] = replace(
                results[key][name],
                verdict=theories[key][name],
                hypotheses=hypotheses[key],
                proxies=proxies[key],
            )
    return corrected


def is_informative(share: Estimate | None) -> bool:
    """Return whether `share` exists and its interval excludes any value from 0 to 1."""
    return share is not None and (share.low > 0 or share.high < 1)


def read_theory_results(labels: Mapping[str, str], metrics: Mapping[str, float]) -> dict[str, TheoryResult]:
    """Rebuild a finished run's results from its verdict `labels` and its `metrics`, if it has any."""
    return {
        theory: TheoryResult.from_metrics(label, metrics, f"evidence/{theory}")
        for theory, label in labels.items()
        if f"evidence/{theory}/p" in metrics
    }


def build_result_table(theories: Mapping[str, TheoryResult]) -> pd.DataFrame:
    """Return one row for each of `theories`, with its verdict and its metrics."""
    return pd.DataFrame(
        {"theory": name, "verdict": result.verdict.label.value} | result.to_metrics()
        for name, result in theories.items()
    )


def _prefix_metrics(key: str, values: Mapping[str, float | None]) -> dict[str, float]:
    return {f"{key}/{name}" if key else name: value for name, value in values.items() if value is not None}
