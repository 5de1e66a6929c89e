"""The batches and chunks in which tools receive texts."""

from thinc_humor.runtime.parallel import batch_by_length, split_into_chunks


def test_batches_are_sorted_by_length_and_limited_in_tokens_and_padding():
    batches = batch_by_length([2, 40, 16, 9, 16, 8, 16], token_budget=32)
    assert list(batches) == [[1], [2, 4], [6], [3, 5], [0]]


def test_chunks_are_limited_in_texts_and_characters():
    assert list(map(len, split_into_chunks(["short"] * 4500, len))) == [2000, 2000, 500]
    assert list(map(len, split_into_chunks(["x" * 100_000] * 9, len))) == [4, 4, 1]
