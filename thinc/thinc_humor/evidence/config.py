"""Settings of the statistical tests, under the config key `evidence`."""

from dataclasses import dataclass

from thinc_humor.runtime.errors import check_minimum


@dataclass
class EvidenceConfig:
    """Monte Carlo sample sizes. Smaller values make intervals and p values noisier, and change no prediction.

    Attributes
    ----------
    resample_count : int
        Number of bootstrap resamples for the interval of a score or a share.
    null_draw_count : int
        Number of random assignments of control series to a claim's proxies, which give its null
        distribution. A theory's rank uses the same number of assignments of real series.
    permutation_count : int
        Number of theory orders sampled for the Shapley values. Up to 7 theories, all orders are used.
    max_control_count : int, optional
        Maximum number of control series for each series. By default, all that its tool provides are used.
    """

    resample_count: int = 2000
    null_draw_count: int = 500
    permutation_count: int = 100
    max_control_count: int | None = None

    def __post_init__(self) -> None:
        check_minimum("evidence.resample_count", self.resample_count, 20)
        check_minimum("evidence.null_draw_count", self.null_draw_count, 20)
        check_minimum("evidence.permutation_count", self.permutation_count, 2)
        if self.max_control_count is not None:
            check_minimum("evidence.max_control_count", self.max_control_count, 8)
