"""The commands that train nothing."""

import json
import re
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from urllib.parse import urlencode
from urllib.request import ProxyHandler, Request, build_opener

import numpy as np
import pandas as pd
from inputs import sample_jokes, write_corpus
from measuring import PROGRAM, MonitoredProcess, Row, time_call, time_command

from thinc_humor import Detector

SHORT, ORDINARY, LONG = (4, 10), (15, 30), (200, 400)


def benchmark_start() -> Iterator[Row]:
    for arguments in (["--help"], ["run", "--help"], ["cache"]):
        yield Row(f"`{' '.join(arguments)}`", "", *time_command(*arguments, repeats=9))
    for override in ("+ablation=no_releif", "ebm.max_binz=3", "drop.theories=[releif]"):
        yield Row("a config error", f"`{override}`", *time_command("run", override, repeats=9, status=1))
    for words in (SHORT, LONG):
        yield Row(
            "`score`",
            _format_word_range(words),
            *time_command("score", "--", *sample_jokes(*words, 1), repeats=9),
        )


def benchmark_explain() -> Iterator[Row]:
    for words in (ORDINARY, LONG):
        yield Row(
            "`explain`",
            _format_word_range(words),
            *time_command("explain", "--", *sample_jokes(*words, 1), repeats=3),
        )
    detector = Detector.pretrained()
    for words, count in ((ORDINARY, 200), (LONG, 20)):
        texts = [text for text in sample_jokes(*words, count) if detector.problems([text]) == [None]]
        median, high = np.quantile([time_call(detector.explain, text) for text in texts], [0.5, 0.95])
        yield Row(
            "`Detector.explain`", _format_word_range(words), median, note=f"95th percentile {high:.2f} s"
        )


def benchmark_serve() -> Iterator[Row]:
    server, texts = MonitoredProcess(PROGRAM, "serve", "--port", 0), sample_jokes(*ORDINARY, 100)

    def time_request(path: str, body: str, content_type: str) -> float:
        request = Request(
            f"{address[0]}/{path}", body.encode(), {"Content-Type": f"application/{content_type}"}
        )
        return time_call(lambda: build_opener(ProxyHandler({})).open(request).read())

    def time_explanation(text: str) -> float:
        return time_request("api/explain", json.dumps({"text": text}), "json")

    try:
        while not (address := re.search(r"http://[\d.]+:\d+", Path("output.txt").read_text())):
            assert server.process.poll() is None, Path("errors.txt").read_text()
            time.sleep(0.1)
        pages = [time_request("", urlencode({"text": text}), "x-www-form-urlencoded") for text in texts[:9]]
        yield Row("`serve`, the page", _format_word_range(ORDINARY), np.median(pages), server.peak_memory)
        for clients in (1, 20):
            with ThreadPoolExecutor(clients) as pool:
                start, latencies = time.perf_counter(), list(pool.map(time_explanation, texts))
            rate = f"{len(texts) / (time.perf_counter() - start):.0f} requests a second"
            yield Row(
                "`serve`, `/api/explain`",
                f"{clients} at a time",
                np.median(latencies),
                server.peak_memory,
                rate,
            )
    finally:
        server.process.terminate()
        server.process.wait()


def benchmark_predict() -> Iterator[Row]:
    inputs = [
        (_format_word_range(SHORT), sample_jokes(*SHORT, 100_000)[:: 100_000 // n])
        for n in (1000, 10_000, 100_000)
    ]
    inputs += [
        (_format_word_range(words), sample_jokes(*words, count))
        for words, count in ((ORDINARY, 1000), (LONG, 100))
    ]
    inputs += [
        ("3,000 words", [" ".join(" ".join(sample_jokes(*LONG, 99)[n::6]).split()[:3000]) for n in range(6)])
    ]
    tokenizer = Detector.pretrained().tools["onepass"]._readout.backbone.tokenizer
    for length, texts in inputs:
        pd.DataFrame({"text": texts}).to_csv("texts.csv", index=False)
        time, memory = time_command("predict", "texts.csv", "-o", "answers.csv")
        answered = pd.read_csv("answers.csv").dropna(subset="probability")["text"]
        tokens = sum(len(tokenizer.encode(text.lower())) for text in answered)
        yield Row(
            "`predict`",
            f"{len(texts):,} texts of {length}",
            time,
            memory,
            f"{tokens / time:,.0f} tokens a second",
        )


def benchmark_corpus() -> Iterator[Row]:
    for size in (55_000, 550_000):
        write_corpus(Path("jokes.json.gz"), size)
        yield Row("`corpus`", f"{size:,} jokes", *time_command("corpus", "dataset.path=jokes.json.gz"))


def _format_word_range(words: tuple[int, int]) -> str:
    return "{} to {} words".format(*words)
