"""Map quality on the real districts, and what each ingredient adds to it.

Deposits are hidden by spatial block. Every model learns from the rest, with background from the whole
area as in a real run, and each hidden deposit is ranked among background cells of the hidden blocks that
no model has seen. The figure is the mean share of that ground that outranks it: lower is better.
"""

import argparse
from contextlib import nullcontext
from dataclasses import replace
from functools import partial
from tempfile import TemporaryDirectory
from unittest.mock import patch

import numpy as np
import pandas as pd

from benchmarks.measuring import real_data
from prospect.model import baselines, ensemble, training
from prospect.model.deposits import DepositFile
from prospect.model.folds import block_side, spatial_folds
from prospect.model.scaling import Scaling
from prospect.model.terms import widest_reach
from prospect.model.validation import GAP, ground_above
from prospect.pipeline.district import District, working_on
from prospect.recipe.reading import read_recipe
from prospect.recipe.schema import ModelSpec

PROBES = 4000
REFERENCE = "Random forest, the cells' own values"


def svm(table, query, seed, method="ensemble"):
    return ensemble.fit_ensemble(table, ModelSpec(method=method), np.random.default_rng(seed)).score(query)


def changed(module, **settings):
    def score(table, query, seed):
        with patch.multiple(module, **settings):
            return svm(table, query, seed)

    return score


def forest(table, query, seed):
    with patch.object(baselines, "_TREES", 300):
        return baselines.forest(table, query, seed)


def equal_weights(table, rng):
    return np.ones(table.deposits.features.shape[1])


def best_point(search):
    return search.best.kernel, [search.best.C] * ensemble.MEMBERS


def unranked(sample, by_unit, ranked, fit=Scaling.fit):
    return fit(sample, by_unit, False)


# Each row: the features it is given, and how it scores.
MODELS = {
    "Prospect": ("full", svm),
    "without neighbourhoods": ("own", svm),
    "without rank scaling": ("unranked", svm),
    "without evidence weights": ("full", changed(ensemble, column_weights=equal_weights)),
    "with the hinge loss": ("full", changed(ensemble, LOSS="hinge")),
    "with the swarm's best point alone": ("full", changed(ensemble, _good_region=best_point)),
    "with one member": ("full", changed(ensemble, MEMBERS=1)),
    "The published method": ("plain", partial(svm, method="published")),
    REFERENCE: ("plain", forest),
    "Random forest, Prospect's features": ("full", forest),
    "Logistic regression, Prospect's features": ("full", baselines.logistic),
    "Weights of evidence": ("full", baselines.weights_of_evidence),
}


def tables_of(recipe):
    spec = read_recipe(recipe)
    district = District(recipe, spec)
    known = DepositFile(spec.deposits, district.grid)
    changes = {
        "own": patch.object(training, "NEIGHBOURHOODS", {}),
        "unranked": patch.object(Scaling, "fit", unranked),
    }
    tables = {}
    with TemporaryDirectory() as out, working_on(district, out, "map", None, None, None) as job:
        layers, area = job.evidence(widest_reach)
        for name in ("full", "own", "unranked", "plain"):
            with changes.get(name, nullcontext()):
                tables[name] = training.gather(layers, area, known, name == "plain", 0, job.workers).table
    return tables


def ground_outranking(tables, repeats):
    shares = {name: [] for name in MODELS}
    for repeat in range(repeats):
        rng = np.random.default_rng(repeat)
        for number, fold in enumerate(
            spatial_folds(tables["full"], 4, block_side(tables["full"]), GAP, rng)[0]
        ):
            for name, (features, score) in MODELS.items():
                table = tables[features]
                seen = replace(
                    table, deposits=table.deposits[fold.train], background=table.background[:-PROBES]
                )
                hidden = table.deposits.features[fold.test]
                probes = table.background.features[-PROBES:][fold.hidden_ground[-PROBES:]]
                scores = score(seen, np.vstack([hidden, probes]), 4 * repeat + number)
                shares[name].extend(ground_above(*np.split(scores, [len(hidden)])))
    return {name: 100 * np.mean(values) for name, values in shares.items()}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("recipes", nargs="*", help="default: every real district")
    parser.add_argument("--repeats", type=int, default=3)
    arguments = parser.parse_args()
    recipes = arguments.recipes or sorted(real_data().glob("*/recipe.toml"))
    table = pd.DataFrame(
        {
            read_recipe(recipe).title: ground_outranking(tables_of(recipe), arguments.repeats)
            for recipe in recipes
        }
    )
    table["geomean"] = np.exp(np.log(table).mean(axis=1))
    ratio = table["geomean"] / table["geomean"][REFERENCE]
    print(table.round(1).assign(against_forest=ratio.round(2)).to_string())


if __name__ == "__main__":
    main()
