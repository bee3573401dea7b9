import numpy as np
import pytest
import shapely

from prospect.errors import InputError
from prospect.model.deposits import DepositFile
from prospect.recipe.schema import DepositsSpec
from tests.gis.making import GRID, write_vector


def at(row, col):
    return shapely.Point(GRID.xy(row, col))


FIVE = [at(30.5, col + 0.5) for col in range(5)]


def placed(folder, shapes, *tests, sizes=None):
    path = write_vector(folder / "deposits.gpkg", shapes, **{"tonnes": sizes} if sizes else {})
    return DepositFile(DepositsSpec(path=path, weight=sizes and "tonnes"), GRID).place(*tests)


def test_every_row_is_used_or_accounted_for(tmp_path):
    shapes = [*FIVE, at(30.9, 0.1), at(-0.2, 3), at(5, 50.2), None, at(2.5, 2.5)]
    deposits = placed(tmp_path, shapes, (lambda rows, _: rows > 2, "in the lake"))
    assert (deposits.rows.tolist(), deposits.cols.tolist()) == ([30] * 5, [0, 1, 2, 3, 4])
    assert deposits.numbers.tolist() == [1, 2, 3, 4, 5] and (deposits.weights == 1).all()
    assert {entry["row"]: entry["reason"] for entry in deposits.dropped} == {
        6: "merged with another in the same cell",
        7: "outside the study area",
        8: "outside the study area",
        9: "no coordinates",
        10: "in the lake",
    }
    assert deposits.dropped[0]["into"] == 1


def test_an_outline_is_one_deposit_with_cells_inside_it(tmp_path):
    ring, speck = at(12, 12).buffer(900) - at(12, 12).buffer(500), at(3.1, 40.1).buffer(5)
    straddling = at(20, -3).buffer(700)
    deposits = placed(tmp_path, [*FIVE, ring, speck, straddling])
    cells = shapely.points(*GRID.xy(deposits.rows + 0.5, deposits.cols + 0.5))
    own = {number: cells[deposits.owners == index] for index, number in enumerate(deposits.numbers)}
    assert len(deposits) == 8 and own[7].tolist() == [at(3.5, 40.5)]
    assert len(own[6]) > 5 and (shapely.distance(ring, own[6]) < 71).all()
    assert shapely.multipoints(own[6]).convex_hull.area > ring.area / 2
    assert straddling.contains(own[8]).all() and (deposits.cols >= 0).all()


def test_the_order_of_rows_changes_nothing(tmp_path):
    shapes, sizes = [*FIVE, at(12.5, 12.5), at(12.5, 12.5).buffer(600)], [1, 2, 3, 4, 5, 6, 7]
    one, other = (placed(tmp_path, shapes[::step], sizes=sizes[::step]) for step in (1, -1))
    for name in ("rows", "cols", "owners", "weights"):
        assert getattr(one, name).tolist() == getattr(other, name).tolist()


def test_weights_follow_the_logarithm_of_size(tmp_path):
    deposits = placed(tmp_path, [*FIVE, FIVE[2]], sizes=[10, 100, 400, np.nan, 100, 600])
    assert deposits.weights == pytest.approx([0.5, 1, 1.5, 1, 1])
    assert placed(tmp_path, [*FIVE, FIVE[2]], sizes=[5] * 6).weights[2] == pytest.approx(1 + np.log10(2) / 2)
    with pytest.raises(InputError, match="sizes above zero"):
        placed(tmp_path, FIVE, sizes=[1, 2, 3, 4, -5])


def test_each_point_of_a_multipoint_is_a_deposit(tmp_path):
    assert placed(tmp_path, [shapely.MultiPoint(FIVE)]).cols.tolist() == [0, 1, 2, 3, 4]


def test_too_few_are_refused_with_the_count_and_the_causes(tmp_path):
    with pytest.raises(InputError, match=r"only 4 usable deposit\(s\); 1 merged .*; 1 outside"):
        placed(tmp_path, [*FIVE[:4], FIVE[0], at(-5, -5)])
