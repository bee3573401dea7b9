"""A full run on each real district, against fitting and mapping a 300-tree forest with five-fold validation.

Both are whole processes on all cores. The forest is handed Prospect's own features, folds and COG writer,
and writes one map; Prospect also tunes, runs three baselines and writes its other maps, targets and report.
"""

import subprocess
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from benchmarks.measuring import PROSPECT, measure, real_data, verdict


def forest_run(recipe, out):
    from sklearn.ensemble import RandomForestClassifier
    from sklearn.metrics import roc_auc_score

    from prospect.gis.cog import BandInfo, write_cog
    from prospect.model.deposits import DepositFile
    from prospect.model.folds import block_side, spatial_folds
    from prospect.model.terms import widest_reach
    from prospect.model.training import gather
    from prospect.model.validation import GAP
    from prospect.pipeline.district import District, working_on
    from prospect.recipe.reading import read_recipe

    def fitted(deposits, background, n_jobs):
        rows = np.vstack([deposits.training, background.training[:2000]])
        forest = RandomForestClassifier(
            300, min_samples_leaf=5, class_weight="balanced_subsample", n_jobs=n_jobs
        )
        return forest.fit(rows, np.arange(len(rows)) < len(deposits)).set_params(n_jobs=1)

    def validate(table, fold):
        forest = fitted(table.deposits[fold.train], table.background[~fold.hidden_ground], 1)
        rows = np.vstack([table.deposits.features[fold.test], table.background.features[fold.hidden_ground]])
        return roc_auc_score(np.arange(len(rows)) < fold.test.sum(), forest.predict_proba(rows)[:, 1])

    def score(forest, chunk):
        inside, scores = area.mask.read(chunk)[0], np.full(chunk.shape, np.nan, np.float32)
        for block, columns in data.stack.blocks(chunk, inside):
            data.scaling.apply(columns)
            wanted = inside[block.within(chunk)]
            scores[block.within(chunk)][wanted] = forest.predict_proba(columns.T[wanted.ravel()])[:, 1]
        return chunk, scores

    spec = read_recipe(recipe)
    district = District(recipe, spec)
    with working_on(district, out, "map", None, None, None) as job:
        layers, area = job.evidence(widest_reach)
        data = gather(layers, area, DepositFile(spec.deposits, area.grid), False, 0, job.workers)
        folds, _ = spatial_folds(data.table, 5, block_side(data.table), GAP, np.random.default_rng(0))
        job.workers.map("", validate, data.table, folds)
        forest = fitted(data.table.deposits, data.table.background, -1)
        pieces = job.workers.map("", score, forest, area.chunks(256))
        write_cog(job.folder.draft / "forest.tif", area.grid, BandInfo("Forest"), pieces, job.workers.count)


def best_of(repeats, *command):
    def once():
        with TemporaryDirectory() as out:
            return measure(*command, out).seconds

    return min(once() for _ in range(repeats))


def start_up(*command):
    def once():
        start = time.perf_counter()
        subprocess.run(command, stdout=subprocess.DEVNULL, check=True)
        return time.perf_counter() - start

    return min(once() for _ in range(10))


def main():
    print("| District | Map only, s | Full run, s | Forest, s | Full run / forest (at most 1) |")
    for recipe in sorted(real_data().glob("*/recipe.toml")):
        full = best_of(2, *PROSPECT, "run", recipe, "--out")
        map_only = best_of(2, *PROSPECT, "run", recipe, "--map-only", "--out")
        forest = best_of(2, sys.executable, "-m", "benchmarks.districts", recipe)
        ratio = f"{full / forest:.2f} {verdict(full <= forest)}"
        print(f"| {recipe.parent.name} | {map_only:.1f} | {full:.1f} | {forest:.1f} | {ratio} |", flush=True)
    ours, bare = start_up(*PROSPECT, "--help"), start_up(sys.executable, "-c", "pass")
    print(f"--help: {ours:.3f} s, {ours / bare:.1f}x bare Python (at most 10x): {verdict(ours <= 10 * bare)}")


if __name__ == "__main__":
    forest_run(*map(Path, sys.argv[1:])) if len(sys.argv) > 1 else main()
