"""Each example, in a small setting."""

import csv
import re

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.special import expit

from examples import (
    amazon_access,
    kaggle_submission,
    many_small_groups,
    quickstart,
    scaling,
    two_groups,
)
from tests import datasets


def printed(name, output):
    """The first number on each line that starts with this name."""
    return [float(x) for x in re.findall(rf"^{name} +(\S+)", output, re.MULTILINE)]


def test_quickstart(capsys):
    quickstart.main(n_folds=2, n_draws=500)
    plain, flat, pooled = printed(r"\w*LogisticRegression", capsys.readouterr().out)
    assert flat == pytest.approx(plain, abs=0.005)
    assert pooled > flat > 0.6


def test_two_groups_recovers_the_simulated_effects(capsys):
    two_groups.main(["--draws", "500"])
    output = capsys.readouterr().out
    assert_allclose(printed("x1", output)[1:], -1.6, atol=0.25)  # three sds
    assert_allclose(printed("mean", output), [3.4], atol=0.55)


def test_two_groups_matches_the_published_analysis(capsys):
    two_groups.main([str(datasets.shared_file("bayes_logit.csv"))])
    output = capsys.readouterr().out
    aucs = [float(x) for x in re.findall(r"AUC (\S+)", output)]
    assert_allclose(aucs, [0.8609, 0.9385], atol=0.0005)
    assert_allclose(printed("x1", output), [-1.2377, -1.5877, -1.594], atol=0.015)
    assert_allclose(printed("mean", output), [3.41], atol=0.035)
    assert ": 0 divergences" in output


def test_many_small_groups():
    table = many_small_groups.main(n_train=600, group_counts=[100], group_sds=[0.4, 2])
    loss = table["log_loss"]
    assert loss["pooled"][0.4].item() < loss["dummies"][0.4].item()
    assert loss["pooled"][2].item() < loss["no groups"][2].item()


def test_scaling():
    table = scaling.main(n_draws=1000)
    x = np.linspace(0, 100, 200)
    slope_error = 50.5 / (x.std() * np.sqrt(len(x)))
    assert_allclose(table["x"], 2, atol=3 * slope_error)
    assert np.ptp(table["x"]) < 0.15 * slope_error
    assert np.ptp(table["intercept"]) < 0.15 * slope_error * np.sqrt(np.mean(x**2))
    assert table["least ESS"].min() > 0.7 * table["least ESS"].max()


@pytest.mark.filterwarnings("ignore:.*The approximation may be off")  # sds of zero
def test_amazon_access_gains_from_pairs(tmp_path):
    rng = np.random.default_rng(0)
    data = pd.DataFrame(rng.integers(12, size=(2000, 8)), columns=amazon_access.TERMS)
    effect = rng.normal(0, 2, (12, 12))[data["RESOURCE"], data["MGR_ID"]]
    data.assign(ACTION=rng.binomial(1, expit(effect))).to_csv(tmp_path / "train.csv")
    table = amazon_access.main([str(tmp_path / "train.csv"), "--folds", "2"]).table
    assert table.index[0] == "with pairs"
    assert table["auc_diff"]["crossed"] < -0.1


IDS = ["007", "7", "1e3", "NA", "12345678901234567890", "3.10", "a,b", " 8"]


@pytest.fixture
def submit(tmp_path):
    """Write a competition in which shop 01 buys and shop 1 does not, and enter it."""
    rng = np.random.default_rng(0)
    shop = rng.choice(["01", "1", *(f"{i:03}" for i in range(2, 20))], 600)
    train = pd.DataFrame(
        {
            "id": range(600),
            "price": np.where(rng.random(600) < 0.1, np.nan, rng.normal(size=600)),
            "size": rng.choice(["1", "2", "3+"], 600),
            "shop": shop,
            "bought": np.where(
                rng.logistic(size=600) + 5 * (shop == "01") > 5 * (shop == "1"),
                "yes",
                "no",
            ),
        }
    )
    test = pd.DataFrame({"shop": ["01", "1", "new", None] * 2, "size": 1, "price": 0.5})

    def run(*options, edit=lambda table: table, **dialect):
        paths = [tmp_path / name for name in ("train.csv", "test.csv", "out.csv")]
        edit(train).to_csv(paths[0], index=False, **dialect)
        test.assign(id=IDS).to_csv(paths[1], index=False, **dialect)
        fixed = "--target bought --id id --groups shop --folds 2 --inference approx"
        files = [str(paths[0]), str(paths[1]), "--out", str(paths[2])]
        kaggle_submission.main([*files, *fixed.split(), *options])
        with paths[2].open(newline="") as file:
            return list(zip(*csv.reader(file), strict=True))

    return run


def test_submission_keeps_ids_and_group_labels(submit):
    ids, chances = submit()
    assert ids == ("id", *IDS)
    buys, refuses, new, _ = map(float, chances[1:5])
    assert buys > 0.8 > new > 0.2 > refuses
    assert submit("--labels")[1][:3] == ("bought", "yes", "no")


def test_submission_ignores_padding_and_columns_that_the_test_file_lacks(
    submit, capsys
):
    def untidy(train):
        padded = train.assign(shop=train["shop"] + " ", remarks="none")
        return padded.add_prefix(" ").reindex(range(len(train) + 2))

    assert submit(edit=untidy) == submit()
    assert "Leaving out ['remarks']" in capsys.readouterr().err


def test_submission_points_out_stray_values(submit, capsys):
    submit(edit=lambda train: train.replace({"shop": {"002": "New"}}))
    assert "count as different: ['New', 'new']" in capsys.readouterr().err
    with pytest.raises(ValueError, match="'total' in only one row"):
        submit(edit=lambda train: pd.concat([train, train[:1].assign(bought="total")]))


def test_submission_from_files_with_semicolons(submit):
    dialect = {"sep": ";", "decimal": ","}
    with pytest.raises(ValueError, match="--sep"):
        submit(**dialect)
    with pytest.raises(ValueError, match="'price' looks like numbers"):
        submit("--sep", ";", **dialect)
    assert submit("--sep", ";", "--decimal", ",", **dialect) == submit()
