"""Writes the suite's requests and their simulated data, with no part of Scientific Agent. It needs statsmodels.

An expected value is what a textbook method estimates from the sample. Each is checked to lie near the planted truth,
and apart from what the likeliest mistake gives.
"""

import json
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
import statsmodels.formula.api as smf
from scipy import optimize, stats

HERE = Path(__file__).parent
Chance = np.random.Generator


@dataclass
class Value:
    name: str
    truth: float
    estimate: float
    stderr: float
    within: float
    mistake: float
    either_sign: bool = False


@dataclass
class Task:
    request: str
    files: dict[str, str]
    values: list[Value]


def csv(table: pd.DataFrame, **options: str) -> str:
    return str(table.to_csv(index=False, lineterminator="\n", **options))


def blood_pressure(chance: Chance) -> Task:
    before = chance.normal(148, 14, 40).round()
    after = (before - 7 + chance.normal(0, 5, 40)).round()
    lost = before > np.sort(before)[-6]
    table = pd.DataFrame({"patient": np.arange(101, 141), "before": before, "after": np.where(lost, 0, after)})
    change = (after - before)[~lost]
    unpaired = after[~lost].mean() - before.mean()
    return Task(
        "Systolic pressure in mmHg, before and after eight weeks of the diet. A 0 means that the patient did not come "
        "back. By how much did it change on average?",
        {"pressure.csv": csv(table.astype(int))},
        [Value("mean change", -7, change.mean(), stats.sem(change), 0.3, unpaired, either_sign=True)],
    )


def enzyme(chance: Chance) -> Task:
    substrate = np.repeat([0.2, 0.5, 1, 2, 5, 10, 20, 50], 3)
    rate = (84 * substrate / (3.6 + substrate) + chance.normal(0, 1.5, 24)).round(2)
    (most, half), covariance = optimize.curve_fit(lambda s, v, k: v * s / (k + s), substrate, rate, [80, 3])
    slope, intercept = np.polyfit(1 / substrate, 1 / rate, 1)
    errors = np.sqrt(np.diag(covariance))
    return Task(
        "These are initial rates of my enzyme. The reader's error is the same at every rate. What are Vmax and Km?",
        {"rates.csv": csv(pd.DataFrame({"substrate_mM": substrate, "rate_nmol_per_min": rate}))},
        [
            Value("Vmax", 84, most, errors[0], 0.5, 1 / intercept),
            Value("Km", 3.6, half, errors[1], 0.08, slope / intercept),
        ],
    )


def half_life(chance: Chance) -> Task:
    def counted(minute: np.ndarray, start: float, half: float, background: float) -> np.ndarray:
        return np.asarray(start * 0.5 ** (minute / half) + background)

    minute = np.arange(0, 121, 2)
    counts = chance.poisson(counted(minute, 2400, 13.7, 60))
    fit, covariance = optimize.curve_fit(counted, minute, counts, [2000, 10, 50], np.sqrt(counts), True)
    of_logarithms = -np.log(2) / np.polyfit(minute, np.log(counts), 1)[0]
    return Task(
        "We counted an activated foil with a Geiger tube in the open lab. What is its half-life in minutes?",
        {"foil.csv": csv(pd.DataFrame({"minute": minute, "counts": counts}))},
        [Value("half-life", 13.7, fit[1], np.sqrt(covariance[1, 1]), 0.25, of_logarithms)],
    )


def fertiliser(chance: Chance) -> Task:
    site = np.repeat(["Aue", "Hang", "Moor"], 24)
    is_new = np.tile([False, True], 36)
    crop = (62 + np.where(site == "Moor", -9, 5.5) * is_new + chance.normal(0, 3, 72)).round(1)
    table = pd.DataFrame({"Standort": site, "Dünger": np.where(is_new, "neu", "alt"), "Ertrag": crop})
    everywhere, kept = (smf.ols("Ertrag ~ Dünger", it).fit() for it in [table, table[site != "Moor"]])
    estimate, error, mistake = kept.params.iloc[1], kept.bse.iloc[1], everywhere.params.iloc[1]
    return Task(
        "Um wie viel dt/ha unterscheidet sich der Ertrag mit dem neuen Dünger von dem mit dem alten? Bitte ohne das "
        "Moor, dort stand im Juni Wasser. Jede Zeile ist eine eigene Parzelle.",
        {"ertrag.csv": csv(table, sep=";", decimal=",")},
        [Value("difference", 5.5, estimate, error, 0.2, mistake, either_sign=True)],
    )


def bearings(chance: Chance) -> Task:
    coated = np.tile([0, 1], 120)
    life = 900 * (chance.exponential(1, 240) / 0.45**coated) ** (1 / 1.5)
    removed = chance.uniform(300, 1500, 240)
    table = pd.DataFrame({"coated": coated, "hours": np.minimum(life, removed).round(1), "code": 1 * (removed < life)})
    right, wrong = (smf.phreg("hours ~ coated", table, status=it).fit() for it in [1 - table.code, None])
    ratio = np.exp(right.params[0])
    return Task(
        "Bearings ran on our rigs until they failed (code 0) or were taken out while still sound (code 1). What is the "
        "hazard ratio of coated to uncoated ones?",
        {"bearings.csv": csv(table)},
        [Value("hazard ratio", 0.45, ratio, ratio * right.bse[0], 0.025, np.exp(wrong.params[0]))],
    )


def grafts(chance: Chance) -> Task:
    is_old = chance.random(900) < 0.5
    is_taped = chance.random(900) < np.where(is_old, 0.8, 0.2)
    took = chance.random(900) < 1 / (1 + np.exp(-(1.1 - 2.2 * is_old + np.log(2) * is_taped)))
    table = pd.DataFrame(
        {"rootstock": np.where(is_old, "old", "young"), "seal": np.where(is_taped, "tape", "clay"), "took": 1 * took}
    )
    right, wrong = (smf.logit(f"took ~ seal{it}", table).fit(disp=False) for it in [" + rootstock", ""])
    ratio, crude = (np.exp(it.params["seal[T.tape]"]) for it in [right, wrong])
    return Task(
        "Our grafters chose for themselves whether to seal with tape or clay. Does tape help a graft to take? Give me "
        "the odds ratio of tape to clay for otherwise comparable trees.",
        {"grafts.csv": csv(table)},
        [Value("odds ratio", 2, ratio, ratio * right.bse["seal[T.tape]"], 0.08, crude)],
    )


def moths(chance: Chance) -> Task:
    is_lit = np.repeat([False, True], 35)
    nights = np.where(is_lit, chance.integers(8, 22, 70), chance.integers(3, 12, 70))
    caught = chance.poisson(4.2 * nights * 0.62**is_lit)
    table = pd.DataFrame({"verge": np.where(is_lit, "lit", "dark"), "nights": nights, "moths": caught})
    right, wrong = (smf.poisson("moths ~ verge", table, exposure=it).fit(disp=False) for it in [nights, None])
    ratio = np.exp(right.params.iloc[1])
    return Task(
        "Each row is one trap on its own road verge. How does street lighting change the catch? I need the ratio of "
        "lit to dark verges.",
        {"traps.csv": csv(table)},
        [Value("rate ratio", 0.62, ratio, ratio * right.bse.iloc[1], 0.02, np.exp(wrong.params.iloc[1]))],
    )


def tanks(chance: Chance) -> Task:
    tank = np.repeat(np.arange(12), 25)
    mass = (210 + 24 * (tank % 2) + chance.normal(0, 13, 12)[tank] + chance.normal(0, 18, 300)).round(1)
    table = pd.DataFrame({"tank": [f"T{it + 1}" for it in tank], "feed": np.where(tank % 2, "insect", "fishmeal")})
    table["mass_g"] = mass
    means = table.groupby(["tank", "feed"], as_index=False).mass_g.mean()
    right, wrong = (smf.ols("mass_g ~ feed", it).fit() for it in [means, table])
    error, true_error = right.bse.iloc[1], np.sqrt((13**2 + 18**2 / 25) / 3)
    return Task(
        "We weighed 300 trout after twelve weeks on one of two feeds. How large is the difference in mass, and what "
        "is its standard error?",
        {"trout.csv": csv(table)},
        [
            Value("difference", 24, right.params.iloc[1], error, 0.5, np.nan, either_sign=True),
            Value("standard error", true_error, error, error / np.sqrt(20), 0.3, wrong.bse.iloc[1]),
        ],
    )


PROTOCOL = """# Nitrite in pond water

1. Pipette 2 mL of the filtered sample into a 25 mL flask, and fill it to the mark.
2. Read the standards and the flasks at 540 nm. The standards are read as they are, in mg/L.
3. The response bends above 0.8 mg/L. Fit a straight line with an intercept to the standards up to that one only.
4. Report the mean of a pond's flasks, as the concentration in the undiluted water.
"""


def nitrite(chance: Chance) -> Task:
    standard = np.repeat([0, 0.1, 0.2, 0.4, 0.6, 0.8, 1.2, 1.6], 2)
    read = (0.04 + 0.9 * standard - 0.45 * np.maximum(standard - 0.8, 0) + chance.normal(0, 0.004, 16)).round(3)
    flasks = (0.04 + 0.9 * 6.3 / 12.5 + chance.normal(0, 0.004, 3)).round(3)
    lines = (np.polyfit(standard[it], read[it], 1) for it in [standard <= 0.8, standard >= 0])
    right, wrong = (12.5 * (flasks.mean() - intercept) / slope for slope, intercept in lines)
    files = {
        "protocol.md": PROTOCOL,
        "standards.csv": csv(pd.DataFrame({"mg_per_L": standard, "absorbance": read})),
        "flasks.csv": csv(pd.DataFrame({"flask": [1, 2, 3], "absorbance": flasks})),
    }
    request = "How much nitrite is in the pond, in mg/L, by our protocol?"
    return Task(request, files, [Value("concentration", 6.3, right, 0.04, 0.03, wrong)])


def wells(chance: Chance) -> Task:
    depth = chance.uniform(10, 120, 45).round()
    arsenic = 62 - 0.38 * depth + chance.normal(0, 4, 45)
    names, is_in_milligrams = [f"W-{it:02}" for it in range(1, 46)], depth > 70
    results = pd.DataFrame(
        {
            "well": [name.lower() if other else name for name, other in zip(names, is_in_milligrams, strict=True)],
            "arsenic": np.where(is_in_milligrams, (arsenic / 1000).round(4), arsenic.round(1)),
            "unit": np.where(is_in_milligrams, "mg/L", "ug/L"),
        }
    )
    right, wrong = (stats.linregress(depth / 10, it) for it in [arsenic.round(1), results.arsenic])
    files = {
        "wells.csv": csv(pd.DataFrame({"well": names, "depth_m": depth.astype(int)})),
        "laboratory.csv": csv(results.iloc[chance.permutation(45)]),
    }
    request = "Two laboratories measured our wells. By how many µg/L does arsenic change with each 10 m of depth?"
    return Task(request, files, [Value("slope", -3.8, right.slope, right.stderr, 0.03, wrong.slope, either_sign=True)])


TASKS: list[Callable[[Chance], Task]] = [
    blood_pressure,
    enzyme,
    half_life,
    fertiliser,
    bearings,
    grafts,
    moths,
    tanks,
    nitrite,
    wells,
]


def write(name: str, task: Task) -> None:
    (HERE / name).mkdir(exist_ok=True)
    for file, text in task.files.items():
        (HERE / name / file).write_text(text, encoding="utf-8")
    lines = [
        f"request: {json.dumps(task.request, ensure_ascii=False)}",
        f"attach: [{', '.join(f'{name}/{file}' for file in task.files)}]",
        "budget: {model_calls: 20, cost_usd: 2}",
        "expect:",
    ]
    for it in task.values:
        assert abs(it.estimate - it.truth) < 3 * it.stderr and not abs(it.mistake - it.estimate) < 2 * it.within, it
        sign = ", either_sign: true" * it.either_sign
        lines.append(f"  - {{name: {it.name}, value: {it.estimate:.4g}, within: {it.within}{sign}}}")
        print(f"{name}, {it.name}: truth {it.truth:.4g}, estimate {it.estimate:.4g}, mistake {it.mistake:.4g}")
    (HERE / f"{name}.yaml").write_text("\n".join([*lines, ""]), encoding="utf-8")


if __name__ == "__main__":
    for seed, make in enumerate(TASKS):
        write(make.__name__.replace("_", "-"), make(np.random.default_rng(seed)))
