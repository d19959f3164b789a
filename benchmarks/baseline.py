"""The yardstick: the ensemble paper's recipe on plain scikit-learn, torch and shap."""

import time
from functools import cache

import numpy as np
import pandas as pd
import shap
import torch
from sklearn.ensemble import RandomForestRegressor
from sklearn.linear_model import LinearRegression
from sklearn.neural_network import MLPRegressor
from sklearn.preprocessing import StandardScaler
from threadpoolctl import threadpool_limits

from damwatch.demo.simulate import simulate

READINGS, PAST = 2000, range(30, 0, -5)
EPOCHS, TIMED = 100, 10  # every epoch costs the same, so only some are run


def factors(level: np.ndarray) -> np.ndarray:
    """22 columns from daily levels, of which the first 7 are the BiGRU's sequence."""
    head, days = pd.Series(level - level.min()), np.arange(1, len(level) + 1)
    waves = [wave(2 * np.pi * k * days / 365) for k in (1, 2) for wave in (np.sin, np.cos)]
    lags = [head.shift(n).bfill() for n in PAST]
    means = [head.rolling(n, min_periods=1).mean() for n in PAST]
    powers = [head**k for k in range(1, 5)]
    table = np.column_stack([*lags, *powers, *means, *waves, days / 100, np.log(days / 100)])
    return StandardScaler().fit_transform(table)


class BiGru(torch.nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.gru = torch.nn.GRU(16, 200, batch_first=True, bidirectional=True)
        self.out = torch.nn.Sequential(torch.nn.Dropout(0.3), torch.nn.Linear(400, 1))

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        steps = torch.cat([x[:, :7, None], x[:, None, 7:].expand(-1, 7, -1)], dim=2)
        return self.out(self.gru(steps)[0][:, -1])[:, 0]


def fit_bigru(x: np.ndarray, y: np.ndarray, epochs: int) -> BiGru:
    network, rows, targets = BiGru(), torch.tensor(x).float(), torch.tensor(y).float()
    optimizer = torch.optim.Adam(network.parameters(), 0.01)
    for _ in range(epochs):
        for batch in torch.randperm(len(x)).split(64):
            optimizer.zero_grad()
            torch.nn.functional.mse_loss(network(rows[batch]), targets[batch]).backward()
            optimizer.step()
    return network.eval()


@cache
def dam():
    return simulate(READINGS / 365.25, stations=1, seed=42)


@cache
@threadpool_limits.wrap(1)
def seconds() -> dict[str, float]:
    """On one core, to fit the BiGRU, to predict a row, and to explain one."""
    torch.set_num_threads(1)
    y = dam().channels["PL13-1"]
    x, y = factors(dam().channels["reservoir"]), (y - y.mean()) / y.std()
    fit_bigru(x, y, 1)  # the first is the slow one
    began = time.process_time()
    network = fit_bigru(x, y, TIMED)
    fitting = (time.process_time() - began) * EPOCHS / TIMED
    hst = LinearRegression().fit(x, y)
    forest = RandomForestRegressor(200, max_depth=10, min_samples_split=5, min_samples_leaf=2).fit(
        x, y
    )

    def opinions(rows: np.ndarray) -> np.ndarray:
        with torch.no_grad():
            recurrent = network(torch.tensor(rows).float()).numpy()
        return np.column_stack([hst.predict(rows), forest.predict(rows), recurrent])

    stack = MLPRegressor(random_state=0).fit(opinions(x), y)

    def predict(rows: np.ndarray) -> np.ndarray:
        return stack.predict(opinions(rows))

    began = time.process_time()
    for row in x[:200]:
        predict(row[None])
    row_time = (time.process_time() - began) / 200
    began = time.process_time()
    shap.KernelExplainer(predict, shap.sample(x, 24)).shap_values(x[-1:], silent=True)
    return {"fit": fitting, "row": row_time, "explain": time.process_time() - began}
