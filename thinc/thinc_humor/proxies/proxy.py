"""Proxies: their declaration by theory and hypothesis, and the computation of their values."""

import functools
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from importlib.metadata import version
from typing import Any, Self

import numpy as np

from thinc_humor.proxies.calculators import Calculator, SeriesByLength
from thinc_humor.runtime.arrays import Arrays, Ragged
from thinc_humor.runtime.cache import Cache
from thinc_humor.runtime.errors import InputError, check_choice
from thinc_humor.runtime.hashing import compute_digest
from thinc_humor.runtime.parallel import run_in_processes, track_progress

CACHE_VERSION = 1
MIN_PARALLEL_VALUES = 200_000
"""Fewer feature values are computed in about the time that worker processes need to import tsfresh."""


@dataclass
class Proxy:
    """One feature of a theory: a calculator applied to a series, with a hypothesized direction.

    Attributes
    ----------
    name : str
        The feature's name, usually SERIES_CALCULATOR.
    series : str
        The name of the input series.
    calculator : Calculator
        Reduces the series to a number.
    meaning : str
        What the proxy measures, such as "the largest jump in anger".
    hypothesis : str
        The name of the hypothesis, which other proxies may share.
    claim : str
        The hypothesis as a sentence.
    direction : {"higher", "lower"}
        How the hypothesis expects the value to differ in a joke.
    source : str
        The citation for the claim.
    similar_to : str
        For a discovered feature, the texts to which it measures similarity. Otherwise, it is empty.
    """

    name: str
    series: str
    calculator: Calculator
    meaning: str
    hypothesis: str
    claim: str
    direction: str
    source: str = field(default="", compare=False)
    similar_to: str = field(default="", compare=False)

    @classmethod
    def from_dict(cls, record: Mapping[str, Any]) -> Self:
        """Rebuild a proxy from the `record` that `to_dict` returned."""
        return cls(
            name=record["name"],
            series=record["series"],
            calculator=Calculator.from_dict(record["calculator"]),
            meaning=record["meaning"],
            hypothesis=record["hypothesis"],
            claim=record["claim"],
            direction=record["direction"],
            source=record.get("source", ""),
            similar_to=record.get("like", ""),
        )

    def to_dict(self) -> dict[str, Any]:
        """Return the proxy as it is stored in a saved detector."""
        return self.identity() | {"source": self.source, "like": self.similar_to}

    def identity(self) -> dict[str, Any]:
        """Return the JSON values that identify the proxy in the digests of runs and studies."""
        return {
            "name": self.name,
            "series": self.series,
            "calculator": self.calculator.to_dict(),
            "meaning": self.meaning,
            "hypothesis": self.hypothesis,
            "claim": self.claim,
            "direction": self.direction,
        }

    @property
    def sign(self) -> int:
        """1 if the hypothesis expects a higher value in a joke, and -1 if it expects a lower one."""
        return 1 if self.direction == "higher" else -1

    @property
    def is_last_word(self) -> bool:
        """Whether the proxy measures only the last word.

        The calculator does not show this, since a concept series' final value describes the whole text.
        """
        return self.name.endswith("_last_word")


@dataclass
class Hypothesis:
    """A prediction of a theory, and the proxies that measure it.

    Attributes
    ----------
    theory : str
        The name of the theory.
    series : str or list of str
        The input series. Each series of a list gets all the proxies.
    hypothesis : str
        The prediction as a sentence.
    proxies : dict of str to str
        The expected direction in a joke, `higher` or `lower`, by the name of the calculator.
    source : str
        The citation for the prediction.
    """

    theory: str
    series: Any  # OmegaConf cannot merge a union with a list.
    hypothesis: str
    proxies: dict[str, str]
    source: str = ""


@dataclass
class ProxySet:
    """The calculators and hypotheses that a file in conf/proxies declares.

    Attributes
    ----------
    calculators : dict of str to Calculator
        Calculators with settings, by name. A function without settings can be used by its key alone.
    hypotheses : dict of str to Hypothesis
        The hypotheses of all theories, by name.
    meanings : dict of str to str
        A description of each calculator by name, in which SERIES is a placeholder for the series.
    """

    calculators: dict[str, Calculator]
    hypotheses: dict[str, Hypothesis]
    meanings: dict[str, str] = field(default_factory=dict)

    @classmethod
    def from_settings(cls, calculators: Any, hypotheses: Any, meanings: Any) -> Self:
        """Build the set from the `calculators`, `hypotheses` and `meanings` mappings of a YAML file."""
        return cls(
            {name: Calculator.from_dict(settings) for name, settings in calculators.items()},
            {name: Hypothesis(**settings) for name, settings in hypotheses.items()},
            meanings,
        )

    @property
    def theories(self) -> list[str]:
        """The names of the theories, in the order of their first hypotheses."""
        return list(dict.fromkeys(hypothesis.theory for hypothesis in self.hypotheses.values()))

    def build_proxies(self, theory: str) -> list[Proxy]:
        """Return one proxy for each series and calculator in the hypotheses of `theory`."""
        check_choice("theory", theory, self.theories)
        proxies = [
            self._build_proxy(name, str(series), calculator_name)
            for name, hypothesis in self.hypotheses.items()
            if hypothesis.theory == theory
            for series in (hypothesis.series if isinstance(hypothesis.series, list) else [hypothesis.series])
            for calculator_name in hypothesis.proxies
        ]
        for proxy in proxies:
            check_choice(f"direction of {proxy.name}", proxy.direction, ["higher", "lower"])
        for name, count in Counter(proxy.name for proxy in proxies).items():
            if count > 1:
                raise InputError(f"The theory {theory} has the proxy {name} {count} times. Keep one.")
        return proxies

    def _build_proxy(self, hypothesis_name: str, series: str, calculator_name: str) -> Proxy:
        hypothesis = self.hypotheses[hypothesis_name]
        meaning = self.meanings.get(calculator_name, f"the {calculator_name} of SERIES")
        return Proxy(
            name=f"{series}_{calculator_name}",
            series=series,
            calculator=self.calculators.get(calculator_name, Calculator(calculator_name)),
            meaning=meaning.replace("SERIES", series).replace("_", " "),
            hypothesis=hypothesis_name,
            claim=hypothesis.hypothesis,
            direction=hypothesis.proxies[calculator_name],
            source=hypothesis.source,
        )


def compute_proxy_features(
    theories: Mapping[str, Sequence[Proxy]], series: Mapping[str, Ragged], cache: Cache
) -> Arrays:
    """Apply the proxies of `theories` to `series`, and return a (text_count, proxy_count) matrix per theory.

    Columns are stored in `cache`, and a proxy that several theories share is computed once.
    """
    proxies = [proxy for theory_proxies in theories.values() for proxy in theory_proxies]
    series_digests = {name: compute_digest(series[name]) for name in {proxy.series for proxy in proxies}}
    prefix = compute_digest("features", CACHE_VERSION, version("tsfresh"))
    keys = [compute_digest(prefix, series_digests[p.series], p.calculator.to_dict()) for p in proxies]

    @functools.cache
    def stack_series(name: str, token_selection: tuple[bool, bool]) -> SeriesByLength:
        return SeriesByLength.from_ragged(series[name].select_tokens(*token_selection))

    def compute_columns(missing_proxies: list[Proxy]) -> Iterator[dict[int, Arrays]]:
        jobs = (
            functools.partial(
                proxy.calculator.apply, stack_series(proxy.series, proxy.calculator.token_selection)
            )
            for proxy in missing_proxies
        )
        value_count = sum(len(series[proxy.series]) for proxy in missing_proxies)
        columns = run_in_processes(jobs, parallel=value_count >= MIN_PARALLEL_VALUES)
        for index, column in enumerate(track_progress(columns, "Proxies", len(missing_proxies))):
            yield {index: {"values": column}}

    entries = iter(cache.fetch_many(keys, proxies, compute_columns))
    return {
        name: np.column_stack([next(entries)["values"] for _ in theory_proxies])
        for name, theory_proxies in theories.items()
    }


def validate_calculators(calculators: Sequence[Calculator], cache: Cache) -> None:
    """Validate `calculators`. Successes are kept in `cache`, since importing tsfresh slows a warm run."""

    def validate_missing(missing_calculators: list[Calculator]) -> Iterator[dict[int, Arrays]]:
        for calculator in missing_calculators:
            calculator.validate()
        yield {index: {} for index in range(len(missing_calculators))}

    prefix = compute_digest("checked", CACHE_VERSION, version("tsfresh"))
    keys = [compute_digest(prefix, calculator.to_dict()) for calculator in calculators]
    cache.fetch_many(keys, calculators, validate_missing)
