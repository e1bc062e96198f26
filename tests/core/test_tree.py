import pytest
from numpy.testing import assert_allclose
from simulated import frame

import mlogit_stats as ms


def test_a_named_tree_is_put_in_pre_order_and_prints_itself():
    tree = ms.Tree({"last": ("c", "d"), "pair": ("a", "b"), "top": (["a", "b"], ["d", "c"])})
    assert [split.name for split in tree.splits] == ["top", "pair", "last"]
    assert str(tree).splitlines() == [
        "top",
        "├─ pair",
        "│  ├─ a",
        "│  └─ b",
        "└─ last",
        "   ├─ c",
        "   └─ d",
    ]


@pytest.mark.parametrize(
    ("tree", "message"),
    [
        (("a", ("b", "c")), "omits 'd'"),
        (("a", ("b", ("c", ("d", "b")))), "repeats 'b'"),
        (("a", ("b", ("c", "D"))), "outcome 'D'.*Did you mean 'd'"),
        (("a", "b", ("c", "d")), "two branches"),
        (("a", ["b", "c", "d"]), "two branches"),
        ("abcd", "two branches"),
        ({"top": ("a", ["b", "c", "d"]), "low": ("c", "d")}, "branch 'b', 'c', 'd'"),
        ({"top": (["a", "b"], "c"), "low": ("a", "b"), "odd": ("c", "d")}, "split 'odd'"),
    ],
)
def test_a_faulty_tree_is_refused_by_name(tree, message):
    with pytest.raises(ms.DataError, match=message):
        ms.nested_dichotomies("y ~ x", frame(0), tree)


def test_each_split_is_a_logit_on_its_own_rows_and_formula():
    data = frame(1)
    tree = {"top": ("b", ["a", "c", "d"]), "mid": (["a", "d"], "c"), "low": ("d", "a")}
    formulas = {"mid": "~ 0 + g + offset(z)", "low": "~ log(size)"}
    res = ms.nested_dichotomies("y ~ x", data, tree, formulas=formulas).fit()
    branches, total = res.predict(data, "branch"), 0
    for name, (first, second) in tree.items():
        rows = data.assign(event=data["y"].isin([*first]))[data["y"].isin([*first, *second])]
        alone = ms.logit("event" + formulas.get(name, "~ x"), rows).fit()
        names = [f"{name}:{term}" for term in alone.params.index]
        assert_allclose([res.params[names], res.bse[names]], [alone.params, alone.bse], rtol=1e-7)
        assert_allclose(branches[name], alone.predict(data))
        total += alone.llf
    assert res.llf == pytest.approx(total)
    assert res.coef.notna().sum(axis=1).tolist() == [2, 3, 2]
    with pytest.raises(ms.FormulaError, match="Did you mean 'mid'"):
        ms.nested_dichotomies("y ~ x", data, tree, formulas={"midd": "~ x"})
