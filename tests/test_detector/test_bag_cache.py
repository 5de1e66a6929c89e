import time

from joblib import Parallel, delayed
from joblib.externals.loky.reusable_executor import _ReusablePoolExecutor

from thinc_humor.detector.ebm import cache_bag_results
from thinc_humor.runtime.cache import NullCache
from thinc_humor.runtime.parallel import run_in_threads, shutdown_process_pool


def test_threads_can_start_their_first_fits_concurrently(monkeypatch):
    """The delay holds one thread between the creation of joblib's executor and its initialization."""
    get_executor = _ReusablePoolExecutor.get_reusable_executor.__func__

    def get_executor_slowly(cls, *args, **kwargs):
        executor, is_reused = get_executor(cls, *args, **kwargs)
        time.sleep(0 if is_reused else 0.5)
        return executor, is_reused

    def run_job(number):
        with cache_bag_results(NullCache(), str(number)):
            return Parallel(2)([delayed(abs)(number)])

    shutdown_process_pool()
    monkeypatch.setattr(_ReusablePoolExecutor, "get_reusable_executor", classmethod(get_executor_slowly))
    assert list(run_in_threads(run_job, [-1, -2], 2)) == [[1], [2]]
