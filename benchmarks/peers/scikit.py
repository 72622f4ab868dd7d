"""scikit-learn's fastest estimator for each job, on data read by polars."""

from typing import Any

import numpy as np
from sklearn.linear_model import (
    LassoCV,
    LinearRegression,
    LogisticRegression,
    RidgeCV,
    SGDRegressor,
)
from sklearn.model_selection import cross_val_score

from peers import Answer, Task
from peers.frames import design, estimates


def _fit(task: Task, estimator: Any) -> Answer:
    frame = design(task)
    estimator.fit(frame[:, :-1].to_numpy(), frame[:, -1].to_numpy())
    return estimates(frame, np.ravel(estimator.intercept_)[0], np.ravel(estimator.coef_))


def logistic(task: Task) -> Answer:
    return _fit(task, LogisticRegression(C=np.inf))


def lasso(task: Task) -> Answer:
    return _fit(task, LassoCV(cv=10))


def descent(task: Task) -> Answer:
    return _fit(task, SGDRegressor(penalty=None, random_state=1))


def ridge(task: Task) -> Answer:
    return _fit(task, RidgeCV(alphas=np.logspace(-2, 5, 10)))


def cross_validated(task: Task) -> Answer:
    frame = design(task)
    table = frame.to_numpy()
    cross_val_score(LinearRegression(), table[:, :-1], table[:, -1], cv=10)
    return {}
