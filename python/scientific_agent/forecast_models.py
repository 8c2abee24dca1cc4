"""The standard models of a series, and how each is fitted. Exponential smoothing takes the form of an ARIMA."""

from collections.abc import Callable, Iterator, Sequence
from functools import reduce

import numpy as np
from scipy import optimize, signal

from .forecast_predictor import Model, features_at, full_ar, innovations

# From a series, and the steps ahead that are wanted, to a model.
Learner = Callable[[np.ndarray, Sequence[int]], Model]

# A few coefficients are settled well by the latest rows, and each try of them filters all that it is given.
MOST_SEARCHED_ROWS, LEAST_SEARCHED_SEASONS = 1_500, 6
MOST_TRIES = 20
NEARLY_ONE = 0.98
ROWS_FOR_A_WEIGHT = 5
# A polynomial that spans a longer season is too slow to filter with.
LONGEST_FILTERED_SEASON = 400


def lag(coefficient: float, rows: int = 1) -> np.ndarray:
    """The polynomial 1 - coefficient * B ** rows, where B goes a row back."""
    return np.concatenate([[1.0], np.zeros(rows - 1), [-coefficient]])


def product(*polynomials: np.ndarray) -> np.ndarray:
    return reduce(np.convolve, polynomials, np.ones(1))


def about_a_line(values: np.ndarray, differences: list[int], *, constant: bool) -> Model:
    """White noise once the differences are taken. After one, a constant is a drift."""
    mean = float(values.mean()) if constant and not differences else 0.0
    rows = differences[0] if constant and differences else 0
    slope = float((values[rows:] - values[:-rows]).mean() / rows) if rows else 0.0
    polynomial = product(*(lag(1, rows) for rows in differences))
    return {"ar": product(), "ma": product(), "differences": polynomial, "mean": mean, "slope": slope}


def naive(differences: list[int], *, constant: bool = False) -> Learner:
    return lambda values, _steps: about_a_line(values, differences, constant=constant)


def last_season(season: int) -> Learner:
    def learn(_values: np.ndarray, steps: Sequence[int]) -> Model:
        lags = -np.array(steps)[:, None] % season
        return {
            "lags": lags,
            "weights": np.tile([0.0, 1.0], (len(steps), 1)),
            "drift": np.zeros(len(steps)),
            "centre": 0,
        }

    return learn


def autoregression(differences: list[int], season: int) -> Learner:
    """By least squares, of the order with the least corrected AIC."""

    def learn(values: np.ndarray, _steps: Sequence[int]) -> Model:
        model = about_a_line(values, differences, constant=True)
        series = innovations(model, values)[sum(differences) :]
        most = min(len(series) // 4, max(int(10 * np.log10(len(series))), season + 1 if season <= 52 else 0))
        windows = np.lib.stride_tricks.sliding_window_view(series, most + 1)
        # The columns are the lags in order and then the value, so one factorisation holds the fit of every order.
        triangle = np.asarray(np.linalg.qr(np.roll(windows[:, ::-1], -1, axis=1), mode="r"))
        left, rows, counts = np.cumsum(triangle[::-1, -1] ** 2)[::-1], len(windows), np.arange(most + 1) + 2
        order = int(np.argmin(rows * np.log(left + 1e-300) + 2 * counts * rows / np.maximum(rows - counts - 1, 1e-9)))
        windows = np.lib.stride_tricks.sliding_window_view(series, order + 1)[:, ::-1]
        return model | {"ar": np.concatenate([[1.0], -np.linalg.lstsq(windows[:, 1:], windows[:, 0])[0]])}

    return learn


def searched(
    differences: list[int],
    polynomials: Callable[..., tuple[np.ndarray, np.ndarray]],
    coefficients: list[tuple[float, float, float]],
    *,
    constant: bool = False,
) -> Learner:
    """Minimises the squared errors one step ahead. Each coefficient is given as its least, its start and its most."""

    def learn(values: np.ndarray, _steps: Sequence[int]) -> Model:
        values = values[-max(MOST_SEARCHED_ROWS, LEAST_SEARCHED_SEASONS * sum(differences)) :]
        plain = about_a_line(values, differences, constant=constant)
        scale = float(innovations(plain, values).std()) or 1.0

        def model_at(point: np.ndarray) -> Model:
            return plain | dict(zip(("ar", "ma"), polynomials(*point), strict=True))

        def errors(point: np.ndarray) -> np.ndarray:
            return np.asarray(np.nan_to_num(innovations(model_at(point), values) / scale, nan=1e6).clip(-1e6, 1e6))

        least, start, most = np.array(coefficients).T
        return model_at(optimize.least_squares(errors, start, bounds=(least, most), ftol=1e-4, max_nfev=MOST_TRIES).x)

    return learn


def smoothing(season: int) -> Learner:
    """Holt's method with a damped trend, and with a season that of Holt and Winters."""

    def polynomials(level: float, trend: float, damping: float, seasonal: float = 0) -> tuple[np.ndarray, np.ndarray]:
        # The trend's and the season's weights are shares of what the level's allows them.
        ma = product(lag(damping), lag(1 - seasonal * (1 - level), season))
        ma[1:] += level * product(lag(damping), np.ones(season))
        ma[1:-1] += level * trend * damping
        return lag(damping), ma

    weights = [(0.01, 0.4, 1.0), (0.0, 0.1, 1.0), (0.8, 0.9, NEARLY_ONE), (0.01, 0.3, 1.0)]
    return searched([season], polynomials, weights if season > 1 else weights[:3])


def regression(depth: int, penalty: float, season: int, *, on_level: bool) -> Learner:
    """A ridge regression of the change over each step ahead. A trending series must not use its level."""

    def learn_step(values: np.ndarray, step: int) -> tuple[np.ndarray, np.ndarray, float]:
        # A season before the row to forecast and before the origin, with their neighbours.
        phase = -step % season if season else 0
        seasonal = [phase, phase + 1, season, season + 1, phase + season] if season else []
        usable = sorted({it for it in [*range(1, depth + 1), *seasonal] if it <= max(1, len(values) // 3)} - {0})
        # A lag of zero is no change, and gives every step as many lags.
        lags = np.pad(usable, (0, depth + len(seasonal) - len(usable)))
        origins = np.arange(min(usable[-1], len(values) - step - 1), len(values) - step)
        features = features_at(values, origins, lags, float(values.mean()))
        features[:, 0] *= on_level
        changes, means, spreads = values[origins + step] - values[origins], features.mean(axis=0), features.std(axis=0)
        spreads[spreads == 0] = 1
        scaled = (features - means) / spreads
        gram = scaled.T @ scaled + penalty * np.eye(len(means))
        weights = np.linalg.solve(gram, scaled.T @ (changes - changes.mean())) / spreads
        return lags, weights, float(changes.mean() - means @ weights)

    def learn(values: np.ndarray, steps: Sequence[int]) -> Model:
        lags, weights, drift = map(np.array, zip(*(learn_step(values, step) for step in steps), strict=True))
        return {"lags": lags, "weights": weights, "drift": drift, "centre": float(values.mean())}

    return learn


def returns_to_its_level(values: np.ndarray) -> bool:
    """The augmented Dickey-Fuller test, at 5%."""
    depth = min(int(12 * (len(values) / 100) ** 0.25), len(values) // 4)
    origins = np.arange(depth, len(values) - 1)
    features = features_at(values, origins, np.arange(1, depth + 1), float(values.mean()))
    # The level comes last, so that the triangle holds its weight and that weight's standard error.
    columns = [np.ones(len(origins)), features[:, ::-1], values[origins + 1] - values[origins]]
    corner = np.asarray(np.linalg.qr(np.column_stack(columns), mode="r"))[-2:, -2:]
    freedom = len(origins) - depth - 2
    return bool(np.sign(corner[0, 0]) * corner[0, 1] * np.sqrt(freedom) < -2.86 * abs(corner[1, 1]))


def keeps_its_level(values: np.ndarray) -> bool:
    """The test of Kwiatkowski, Phillips, Schmidt and Shin, at 5%."""
    spread, width = values - values.mean(), int(3 * np.sqrt(len(values)) / 13) + 1
    long_run = np.sum(np.convolve(spread, np.ones(width)) ** 2) / width
    return bool(np.sum(np.cumsum(spread) ** 2) <= 0.463 * len(values) * long_run)


def naive_learners(season: int) -> Iterator[tuple[str, Learner]]:
    yield "the last value", naive([1])
    if season:
        yield "the last season", last_season(season)


def rows_for_a_season(season: int) -> int:
    return season * 3 // 2 + 5


def learners(values: np.ndarray, season: int, horizon: int, rows: int) -> Iterator[tuple[str, Learner]]:
    """Those that suit the series, and can be fitted to so many rows. The simplest comes first, to win a tie."""
    if rows < 5:
        return
    free = (-NEARLY_ONE, 0.3, NEARLY_ONE)
    yield "the last value with a drift", naive([1], constant=True)
    for name, constant in [("exponential smoothing", False), ("exponential smoothing with a drift", True)]:
        yield name, searched([1], lambda weight: (product(), lag(1 - weight)), [(0.01, 0.4, 1.0)], constant=constant)
    yield "exponential smoothing with a damped trend", smoothing(1)
    # A series that trends or wanders can seem to come back by chance, and a model that counts on it then fails badly.
    may_return = keeps_its_level(values) or returns_to_its_level(values)
    if may_return:
        yield "the mean", naive([], constant=True)
        yield "an autoregression", autoregression([], season)
    yield "an autoregression of the differences", autoregression([1], season)
    if 0 < season <= LONGEST_FILTERED_SEASON and rows >= rows_for_a_season(season):
        yield "Holt-Winters smoothing", smoothing(season)
        yield "an autoregression of the seasonal differences", autoregression([season], 0)
        yield (
            "a seasonal ARIMA (0,1,1)(0,1,1)",
            searched([1, season], lambda ma, sma: (product(), product(lag(ma), lag(sma, season))), [free] * 2),
        )
        yield (
            "a seasonal ARIMA (1,0,1)(0,1,1)",
            searched(
                [season], lambda ar, ma, sma: (lag(ar), product(lag(ma), lag(sma, season))), [free] * 3, constant=True
            ),
        )
    for depth in (2, 6, 12, 24):
        if rows - horizon < ROWS_FOR_A_WEIGHT * (depth + (5 if season else 0)):
            break
        for penalty, words in [(10.0, "ridge regression"), (0.1, "regression")]:
            yield f"a {words} on {depth} past changes", regression(depth, penalty, season, on_level=False)
            if may_return:
                name = f"a {words} on the level and {depth} past changes"
                yield name, regression(depth, penalty, season, on_level=True)


def forecasts(model: Model, values: np.ndarray, origins: np.ndarray, horizon: int) -> np.ndarray:
    """What the predictor would give for the horizon from each origin, all at once."""
    if "weights" in model:
        features = features_at(values, origins, model["lags"][-1], model["centre"])
        return np.asarray(values[origins] + model["drift"][-1] + features @ model["weights"][-1])
    # A forecast misses by just what the innovations after its origin go on to add.
    response = signal.lfilter(model["ma"], full_ar(model), signal.unit_impulse(horizon))
    return np.asarray((values - np.convolve(innovations(model, values), response)[: len(values)])[origins + horizon])


def forgets(model: Model) -> bool:
    """Whether an error's effect on later ones dies away, as it must if the history is to grow."""
    echo = np.abs(signal.lfilter([1.0], model.get("ma", [1.0]), signal.unit_impulse(10_000)))
    return bool(echo[5_000:].max() <= 2 * echo[:5_000].max())
