"""The estimators, against scikit-learn's own."""

import doctest
import pickle
import time

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn import linear_model
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, PolynomialFeatures
from sklearn.utils.estimator_checks import check_estimator

import lineal
import lineal.sklearn

PEERS = {
    "LinearRegression": {},
    "Ridge": {"alpha": 30.0},
    "Lasso": {"alpha": 0.05},
}


@pytest.fixture
def rows():
    random = np.random.default_rng(1)
    X = random.normal(size=(600, 5)) * [1, 10, 0.1, 3, 1] + [0, 5, 1, -2, 0]
    X[:, 4] += X[:, 0]
    y = X @ [2, 0.1, 1, 0, -1] + random.normal(3, 1, len(X))
    return X, y, random.uniform(0, 2, len(X))


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.SkipTestWarning")
@pytest.mark.parametrize("name", PEERS)
def test_scikit_learns_own_checks_pass(name):
    check_estimator(getattr(lineal.sklearn, name)())


@pytest.mark.parametrize("name", PEERS)
@pytest.mark.parametrize("fit_intercept", [True, False])
@pytest.mark.parametrize("weighted", [True, False])
@pytest.mark.parametrize("targets", [None, 2])
def test_estimates_equal_scikit_learns(name, fit_intercept, weighted, targets, rows):
    X, y, weights = rows
    data = X, y if targets is None else np.c_[y, y**2], weights if weighted else None
    settings = PEERS[name] | {"fit_intercept": fit_intercept}
    ours = getattr(lineal.sklearn, name)(**settings).fit(*data)
    precise = {"tol": 1e-14, "max_iter": 10**6} if name == "Lasso" else {}
    theirs = getattr(linear_model, name)(**settings, **precise).fit(*data)
    assert ours.coef_.shape == theirs.coef_.shape
    np.testing.assert_allclose(ours.coef_, theirs.coef_, rtol=1e-8, atol=1e-10)
    np.testing.assert_allclose(ours.intercept_, theirs.intercept_, rtol=1e-8)
    np.testing.assert_allclose(ours.predict(X), theirs.predict(X), rtol=1e-7)


@pytest.mark.parametrize("name", PEERS)
@pytest.mark.parametrize("offset", [0, 1e9])
@pytest.mark.parametrize("cuts", [[1, 2, 300], [250]])
def test_partial_fits_equal_one_fit(name, offset, cuts, rows):
    X, y, weights = rows[0] + [0, offset, 0, 0, 0], rows[1], rows[2].round() ** 2
    weights[0] = 1
    make = lambda: getattr(lineal.sklearn, name)(**PEERS[name])  # noqa: E731
    whole, running = make().fit(X, y, weights), make()
    for part in np.split(np.arange(len(X)), cuts):
        running = pickle.loads(pickle.dumps(running.partial_fit(X[part], y[part], weights[part])))
    np.testing.assert_allclose(running.coef_, whole.coef_, rtol=1e-11)
    np.testing.assert_allclose(running.intercept_, whole.intercept_, rtol=1e-11)


@pytest.mark.parametrize(("name", "alpha"), [("Ridge", 1e-3), ("Ridge", 5), ("Lasso", 0.02)])
def test_penalties_take_more_columns_than_rows_in_any_units(name, alpha):
    random = np.random.default_rng(2)
    X = random.normal(size=(30, 50)) * np.logspace(-1, 1, 50)
    X[:, 0] = 3 * X[:, 40]
    y = X[:, 38:43].sum(axis=1) + random.normal(size=30)
    precise = {"tol": 1e-14, "max_iter": 10**7} if name == "Lasso" else {"solver": "svd"}
    expected = getattr(linear_model, name)(alpha, **precise).fit(X, y).coef_
    found = getattr(lineal.sklearn, name)(alpha).fit(X, y).coef_
    np.testing.assert_allclose(found, expected, atol=1e-6)


def test_least_squares_takes_more_columns_than_rows(rows):
    X, y = rows[0][:4], rows[1][:4]
    model = lineal.sklearn.LinearRegression().fit(X, y)
    assert model.rank_ == 3
    np.testing.assert_allclose(model.coef_, linear_model.LinearRegression().fit(X, y).coef_)


@pytest.mark.parametrize("fit_intercept", [True, False])
@pytest.mark.parametrize("is_sparse", [True, False])
def test_a_new_category_is_predicted_as_scikit_learn_does(fit_intercept, is_sparse):
    X = np.array([list("aabbccab"), list("uvuvuvvu")]).T
    y, new = [10, 12, 20, 23, 100, 104, 13, 19], [["new", "u"], ["c", "new"], ["a", "v"]]

    def predicted(library, is_sparse):
        encoder = OneHotEncoder(handle_unknown="ignore", sparse_output=is_sparse)
        model = library.LinearRegression(fit_intercept=fit_intercept)
        return make_pipeline(encoder, model).fit(X, y).predict(new)

    np.testing.assert_allclose(predicted(lineal.sklearn, is_sparse), predicted(linear_model, False))


def precisely(name, **settings):
    """scikit-learn's estimator, set to converge."""
    precise = {"Lasso": {"tol": 1e-14, "max_iter": 10**6}, "Ridge": {"solver": "svd"}}
    return getattr(linear_model, name)(**PEERS[name] | precise.get(name, {}) | settings)


@pytest.mark.parametrize("name", PEERS)
@pytest.mark.parametrize("form", ["csr", "csc", "coo", "lil"])
@pytest.mark.parametrize("dtype", [bool, np.int8, np.float32, np.float64])
def test_sparse_rows_are_fitted_as_scikit_learn_fits_dense_ones(name, form, dtype):
    random = np.random.default_rng(4)
    X = ((random.random((400, 30)) < 0.1) * random.uniform(1, 5, (400, 30))).astype(dtype)
    y, weights = X @ random.normal(size=(30, 2)) + random.normal(size=(400, 2)), np.arange(400) % 3
    given, dense = sparse.csr_array(X).asformat(form), X.astype(float)
    for data in [(y[:, 0],), (y, weights)]:
        ours, theirs = getattr(lineal.sklearn, name)(**PEERS[name]), precisely(name)
        np.testing.assert_allclose(
            ours.fit(given, *data).predict(given), theirs.fit(dense, *data).predict(dense), 1e-8
        )


def test_sparse_entries_may_repeat_and_come_in_any_order():
    data, columns, starts = [1.0, 2.0, 4.0, 1.0, 1.0], np.int64([8, 0, 8, 3, 0]), [0, 3, 4, 4, 5]
    X, y = sparse.csr_array((data, columns, starts), (4, 9)), [1.0, 5.0, 2.0, 3.0]
    found = lineal.sklearn.Ridge(30).fit(X, y).coef_
    assert X.indices.tolist() == columns.tolist()
    np.testing.assert_allclose(found, precisely("Ridge").fit(X.toarray(), y).coef_, atol=1e-15)


def test_a_sparse_matrix_is_never_filled_in():
    """Filled in, it would take 16 GB and a million million products."""
    rows, width = 2_000_000, 1000
    columns = np.arange(rows) % width
    X = sparse.csr_array((np.ones(rows), columns, np.arange(rows + 1)))
    start = time.process_time()
    model = lineal.sklearn.Ridge(rows / width, fit_intercept=False).fit(X, columns + 1)
    np.testing.assert_allclose(model.predict(X), (columns + 1) / 2)
    assert time.process_time() - start < 10


@pytest.mark.parametrize("name", PEERS)
@pytest.mark.parametrize("fit_intercept", [True, False])
@pytest.mark.parametrize("shape", [(500, 70), (40, 90)])
def test_wide_fits_equal_scikit_learns_and_can_go_on(name, fit_intercept, shape):
    random = np.random.default_rng(5)
    X = random.normal(1, 2, (shape[0] + 200, shape[1]))
    y, weights = X[:, :3] + random.normal(size=(len(X), 3)), random.uniform(0, 2, len(X))
    first, rest = zip(*(np.split(each, [shape[0]]) for each in (X, y, weights)), strict=True)
    ours = getattr(lineal.sklearn, name)(**PEERS[name], fit_intercept=fit_intercept).fit(*first)
    theirs = precisely(name, fit_intercept=fit_intercept)
    np.testing.assert_allclose(ours.coef_, theirs.fit(*first).coef_, atol=1e-9)
    np.testing.assert_allclose(ours.intercept_, theirs.intercept_, atol=1e-9)
    theirs.fit(X, y, weights)
    X[: shape[0]] = 0
    np.testing.assert_allclose(ours.partial_fit(*rest).coef_, theirs.coef_, atol=1e-9)
    assert [fit.n for fit in ours.result_] == [len(X)] * 3
    np.testing.assert_allclose(list(ours.result_[2].coef.values())[-shape[1] :], ours.coef_[2])


@pytest.mark.parametrize("fit_intercept", [True, False])
@pytest.mark.parametrize("layout", ["by row", "by column", "strided", "single", "correlated"])
def test_a_wide_lasso_equals_scikit_learns_and_can_go_on(fit_intercept, layout):
    random = np.random.default_rng(7)
    X = random.normal(size=(1301, 530)) + (layout == "correlated") * random.normal(size=(1301, 1))
    X = X.astype(np.float32).astype(float)
    y, weights = X[:, :9].sum(axis=1) + random.normal(size=len(X)), random.uniform(0, 2, len(X))
    y += 3 * fit_intercept
    first, rest = zip(*(np.split(each, [1201]) for each in (X, y, weights)), strict=True)
    given = {
        "by column": np.asfortranarray(first[0]),
        "strided": np.repeat(first[0], 2, axis=1)[:, ::2],
        "single": first[0].astype(np.float32),
    }.get(layout, first[0].copy())
    ours = lineal.sklearn.Lasso(0.05, fit_intercept=fit_intercept).fit(given, *first[1:])
    assert isinstance(ours._seen, tuple) == (layout != "correlated")
    theirs = precisely("Lasso", fit_intercept=fit_intercept).fit(*first)
    np.testing.assert_allclose(ours.coef_, theirs.coef_, atol=1e-10)
    np.testing.assert_allclose(ours.intercept_, theirs.intercept_, atol=1e-10)
    given[:] = 0
    np.testing.assert_allclose(list(ours.result_.coef.values())[-530:], theirs.coef_, atol=1e-10)
    theirs.fit(X, y, weights)
    np.testing.assert_allclose(ours.partial_fit(*rest).coef_, theirs.coef_, atol=1e-10)


@pytest.mark.parametrize("fit_intercept", [True, False])
@pytest.mark.parametrize("alpha", [30.0, 1e-5])
def test_a_wide_sparse_ridge_equals_scikit_learns_and_can_go_on(fit_intercept, alpha):
    random = np.random.default_rng(8)
    X = (random.random((2100, 520)) < 0.01) * random.uniform(1, 2, (2100, 520))
    y, weights = X @ random.normal(size=520) + random.normal(3, 1, len(X)), np.arange(len(X)) % 3
    first, rest = zip(*(np.split(each, [2000]) for each in (X, y, weights)), strict=True)
    given = sparse.csr_array(first[0])
    ours = lineal.sklearn.Ridge(alpha, fit_intercept=fit_intercept).fit(given, *first[1:])
    assert isinstance(ours._seen, tuple) == (alpha > 1)
    theirs = precisely("Ridge", alpha=alpha, fit_intercept=fit_intercept).fit(*first)
    np.testing.assert_allclose(ours.coef_, theirs.coef_, atol=1e-10)
    np.testing.assert_allclose(ours.intercept_, theirs.intercept_, atol=1e-10)
    given.data[:] = 0
    theirs.fit(X, y, weights)
    np.testing.assert_allclose(ours.partial_fit(*rest).coef_, theirs.coef_, atol=1e-10)


def test_a_ridge_on_few_rows_takes_any_number_of_columns():
    random = np.random.default_rng(6)
    X, y = random.normal(size=(30, 8000)), random.normal(size=30)
    model = pickle.loads(pickle.dumps(lineal.sklearn.Ridge(30).fit(X, y)))
    np.testing.assert_allclose(model.coef_, precisely("Ridge").fit(X, y).coef_, atol=1e-15)
    with pytest.raises(lineal.ModelError, match="the limit is 5,000"):
        lineal.sklearn.Ridge().fit(X, y).result_  # noqa: B018


def test_the_examples_run():
    failed, attempted = doctest.testmod(lineal.sklearn)
    assert failed == 0
    assert attempted >= 10
    # Not every version of Python looks inside a cached property.
    [example] = doctest.DocTestFinder().find(lineal.sklearn.Ridge.result_.func)
    assert doctest.DocTestRunner().run(example) == (0, 2)


def test_features_keep_their_names(rows):
    names = ["y", "weight", "floor area", "a:b", "Y"]
    model = lineal.sklearn.LinearRegression().fit(pd.DataFrame(rows[0], columns=names), rows[1])
    assert list(model.result_.coef) == ["(Intercept)", *names]
    np.testing.assert_allclose(model.coef_, linear_model.LinearRegression().fit(*rows[:2]).coef_)


@pytest.mark.parametrize("given", [{"fit_intercept": "False"}, {"n_jobs": 1.5}, {"alpha": "1"}])
def test_parameters_are_checked(given, rows):
    with pytest.raises(lineal.UsageError, match=next(iter(given))):
        lineal.sklearn.Ridge(**given).fit(*rows)


def test_a_wide_model_pickles_without_its_sums():
    random = np.random.default_rng(3)
    X, y = random.normal(size=(20, 300)), random.normal(size=20)
    model = lineal.sklearn.Ridge().fit(X, y)
    pickled = pickle.dumps(model)
    assert len(pickled) < 1000 * X.shape[1]
    np.testing.assert_array_equal(pickle.loads(pickled).predict(X), model.predict(X))
    with pytest.raises(lineal.UsageError, match="start with partial_fit"):
        pickle.loads(pickled).partial_fit(X, y)
    assert pickle.loads(pickle.dumps(model.partial_fit(X, y))).partial_fit(X, y).result_.n == 60


def test_fit_starts_afresh_and_a_failed_batch_is_not_kept(rows):
    X, y, _ = rows
    model = lineal.sklearn.LinearRegression().partial_fit(X, -y).fit(X[:100], y[:100])
    with pytest.raises(lineal.DataError, match="too different a scale"):
        model.partial_fit(X * 1e200, y)
    with pytest.raises(lineal.DataError, match="weights must be zero or more"):
        model.partial_fit(X, y, sample_weight=-1)
    model.partial_fit(X[100:], y[100:])
    np.testing.assert_allclose(model.coef_, linear_model.LinearRegression().fit(X, y).coef_)
    assert model.result_.std_error == pytest.approx(lineal.fit_arrays(X, y).std_error)


def test_it_works_in_a_pipeline_and_a_search(rows):
    X, y, _ = rows
    grid = {"polynomialfeatures__degree": [1, 2], "linearregression__fit_intercept": [True, False]}

    def scores(estimator):
        pipeline = make_pipeline(PolynomialFeatures(), estimator)
        search = GridSearchCV(pipeline, grid, error_score="raise").fit(X, y + X[:, 0] ** 2)
        return search.cv_results_["mean_test_score"]

    expected = scores(linear_model.LinearRegression())
    np.testing.assert_allclose(scores(lineal.sklearn.LinearRegression()), expected, rtol=1e-7)
