"""Each form of linear map against its matrix."""

import numpy as np
import pytest
from proofs.subjects import random_convolution, random_sparse, singles

from netproof.model import convolution as convolutions
from netproof.model import maps


def dense(random):
    matrix = singles(random, *random.integers(1, 7, 2))
    matrix[random.random(matrix.shape) < 0.2] = 0
    return maps.Dense(matrix), matrix


def sparse(random):
    return random_sparse(random, *random.integers(1, 9, 2))


def convolution(random):
    return random_convolution(random, *random.integers(1, [3, 3, 4, 9]))


@pytest.fixture(params=[dense, sparse, convolution])
def subjects(request):
    return [(random := np.random.default_rng(seed), *request.param(random)) for seed in range(80)]


@pytest.fixture(params=["im2col", "col2im"])
def method(request, monkeypatch):
    def convolve(kernel, windows, image):
        longest = (windows != maps.NOTHING).sum(axis=0).max(initial=0)
        if request.param == "col2im" and longest:
            return convolutions._multiply_then_gather(kernel, windows, image, longest)
        return convolutions._gather_then_multiply(kernel, windows, image)

    monkeypatch.setattr(convolutions, "_convolve", convolve)


def some_units(random, matrix):
    return np.flatnonzero(random.random(len(matrix)) < random.choice([0.1, 0.5, 1]))


@pytest.mark.parametrize(("cached", "lanes"), [(2**16, 1), (2**16, 3), (1, 40)])
def test_products(subjects, cached, lanes, method, monkeypatch):
    monkeypatch.setattr("netproof.model.convolution._CACHED", cached)
    for random, form, matrix in subjects:
        x = random.normal(size=(matrix.shape[1], lanes))
        np.testing.assert_allclose(form.apply(x), matrix @ x, atol=1e-12)
        np.testing.assert_allclose(form.magnitudes.apply(x), np.abs(matrix) @ x, atol=1e-12)


def test_products_in_order_have_the_bits_of_a_plain_loop(subjects):
    for random, form, matrix in subjects:
        x = singles(random, matrix.shape[1], 2).astype(np.float32)
        sums = np.zeros((len(matrix), 2), np.float32)
        for column, weights in enumerate(matrix.T.astype(np.float32)):
            sums = sums + weights[:, None] * x[column]
        assert form.apply_in_order(x).tobytes() == sums.tobytes()


def test_transposed_products_of_some_units(subjects, method):
    for random, form, matrix in subjects * 3:
        if len(units := some_units(random, matrix)):
            m, g = random.normal(size=(len(units), 3)), np.zeros((matrix.shape[1], 3))
            columns, g[columns] = form.transposed(units, m)
            assert (np.diff(columns) > 0).all()
            np.testing.assert_allclose(g, matrix[units].T @ m, atol=1e-12)


def test_rows_and_counts(subjects):
    for random, form, matrix in subjects:
        units = some_units(random, matrix)
        assert form.shape == matrix.shape
        assert np.array_equal(form.dense(), matrix)
        assert np.array_equal(form.rows(units).dense(), matrix[units])
        assert np.array_equal(form.terms, np.count_nonzero(matrix, axis=1))
