import dataclasses
import datetime
import os
import pickle

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from files.custom_models import Signs
from files.samples import RECIPES, draw, fitted, outputs
from files.write_permanent import FOLDER
from PIL import Image
from sklearn import config_context
from sklearn.base import BaseEstimator, clone
from sklearn.decomposition import PCA
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import csfm
from csfm.persistence import _archive as archive
from csfm.persistence import load, save
from csfm.persistence._schema import record_named, record_of, records

X, CLASS_CODES = draw("table", 2, seed=0)
FEW = np.where(np.arange(len(X)) < 10, CLASS_CODES, -1)


@pytest.fixture
def path(tmp_path):
    return tmp_path / "model.csfm"


def copied(model, path):
    save(model, path)
    return load(path)


def has_attributes(value):
    return dataclasses.is_dataclass(value) or isinstance(value, BaseEstimator | csfm.Labeler)


def without_caches(value):
    caches = getattr(value, "_caches", ())
    return {name: each for name, each in vars(value).items() if name not in caches}


def assert_same(ours, theirs):
    assert type(ours) is type(theirs)
    if sp.issparse(ours):
        assert_same(ours.toarray(), theirs.toarray())
    elif isinstance(ours, np.ndarray):
        np.testing.assert_array_equal(ours, theirs, strict=True)
    elif has_attributes(ours):
        assert_same(without_caches(ours), without_caches(theirs))
    elif isinstance(ours, dict):
        assert_same(list(ours.items()), list(theirs.items()))
    elif isinstance(ours, list | tuple):
        for pair in zip(ours, theirs, strict=True):
            assert_same(*pair)
    else:
        np.testing.assert_equal(ours, theirs)


def classes_within(value):
    if has_attributes(value):
        return {type(value)} | classes_within(vars(value))
    if isinstance(value, dict):
        return classes_within(list(value.values()))
    if isinstance(value, list | tuple):
        return set().union(*map(classes_within, value))
    return set()


@pytest.mark.parametrize("name", RECIPES)
def test_a_loaded_model_has_the_same_state_and_gives_the_same_bits(name, path):
    model, new_rows = fitted(name)
    loaded = copied(model, path)
    assert_same(loaded, model)
    assert_same(outputs(loaded, new_rows), outputs(model, new_rows))


@pytest.mark.filterwarnings("error")
def test_a_pipeline_keeps_its_names_and_its_frames(path):
    frame = pd.DataFrame(X, columns=list("abc"))
    scaler = StandardScaler(with_mean=False).set_output(transform="pandas")
    model = make_pipeline(scaler, "passthrough", csfm.MarginClassifier()).fit(frame, CLASS_CODES)
    loaded = copied(model, path)
    assert list(loaded.named_steps) == list(model.named_steps)
    assert_same(outputs(loaded, frame), outputs(model, frame))


def test_requests_for_metadata_are_kept(path):
    with config_context(enable_metadata_routing=True):
        scaler = StandardScaler().set_fit_request(sample_weight=False)
        margin = csfm.MarginClassifier().set_fit_request(sample_weight="trust")
        model = make_pipeline(scaler, margin).fit(X, CLASS_CODES)
    loaded = copied(model, path)
    assert "'fit': {'sample_weight': False}" in str(loaded[0].get_metadata_routing())
    assert "'fit': {'sample_weight': 'trust'}" in str(loaded[1].get_metadata_routing())


def test_every_public_estimator_has_a_sample_and_a_stored_name():
    public = [getattr(csfm, name) for name in csfm.__all__]
    estimators = {cls for cls in public if isinstance(cls, type) and issubclass(cls, BaseEstimator)}
    estimators.remove(csfm.CustomModel)
    assert estimators - {type(recipe[0]) for recipe in RECIPES.values()} == set()
    assert [cls for cls in estimators if record_of(cls) is None] == []


def test_the_schema_lists_exactly_the_classes_that_fitted_and_stored_models_hold(tmp_path):
    stored = [load(path) for path in FOLDER.glob("version-*/*.csfm")]
    # These need files or a pretrained model beside them, so they have no sample.
    Image.new("L", (8, 8)).save(photo := tmp_path / "photo.png")
    embedding = csfm.TableEncoder(text_model=lambda texts: np.ones((len(texts), 2)))
    others = [csfm.TableEncoder().fit([photo]), embedding.fit(["a b"])]
    others.append(csfm.TableEncoder().fit(pd.DataFrame({"embedding": list(X)})))
    others.append(labeler := csfm.Labeler(np.arange(4.0)[:, None], [0, -1, -1, 1]))
    labeler.audit(1)
    reached = classes_within([fitted(name)[0] for name in RECIPES] + stored + others)
    migrated = {record_named(name).cls for name in ("labeling.Answers", "labeling.Audit")}
    assert {record.cls for record in records().values()} == reached | migrated


@pytest.mark.parametrize("name", [n for n in RECIPES if not hasattr(RECIPES[n][0], "steps")])
def test_the_schema_names_all_that_a_fit_stores(name):
    state = fitted(name)[0]._export_state()
    record = record_of(type(fitted(name)[0]))
    assert state.keys() <= {*record.types, *record.cls._get_param_names()}


def test_a_private_attribute_can_be_renamed_without_changing_the_format(path, monkeypatch):
    model = fitted("map-gmm")[0]
    save(model, path)
    monkeypatch.setattr(csfm.MAPClassifier, "_stored_as", {"log_prior": "_renamed_prior"})
    assert_same(load(path)._renamed_prior, model._log_prior)


@pytest.mark.parametrize(
    "names",
    [
        np.array([False, True]),
        np.array([3, 2**63 + 5], dtype=np.uint64),
        np.array([1.0, 2.0], dtype=np.float32),
        np.array(["naïve", "猫"]),
        np.array(["a\0", "\ud800"], dtype=object),
        np.array([b"a", b"\xff"]),
        np.array(["2020-01-01", "2021-01-01"], dtype="datetime64[D]"),
    ],
    ids=lambda names: str(names.dtype),
)
def test_labels_keep_their_type(names, path):
    model = csfm.MarginClassifier(unlabeled=None).fit(X, names[CLASS_CODES])
    assert_same(copied(model, path).predict(X), model.predict(X))


def test_a_data_frames_columns_are_still_checked(path):
    frame = pd.DataFrame(X, columns=["a", "b", "c"])
    loaded = copied(csfm.SFMClassifier().fit(frame, FEW), path)
    with pytest.raises(ValueError, match="feature names"):
        loaded.predict(frame.rename(columns={"c": "d"}))
    with pytest.warns(csfm.DataWarning, match="in the column 'b'"):
        loaded.predict(frame.assign(b=1000 * frame["b"]))


@pytest.mark.skipif(os.name == "nt", reason="Windows has no such permissions")
def test_a_new_file_is_private_and_a_replaced_one_stays_as_it_was(path):
    save(fitted("gmm")[0], path)
    assert path.stat().st_mode & 0o777 == 0o600
    path.chmod(0o640)
    save(fitted("gmm")[0], path)
    assert path.stat().st_mode & 0o777 == 0o640


def test_load_checks_the_kind_that_is_asked_for(path):
    save(fitted("gmm")[0], path)
    assert isinstance(load(path, csfm.GMM), csfm.GMM)
    with pytest.raises(csfm.ModelFileError, match="holds GMM, and not AutoClassifier"):
        load(path, csfm.AutoClassifier)


def test_metadata_comes_back_exactly(path):
    metadata = {
        "columns": [{"name": "größe", "fill": float("nan"), "levels": ("a", None)}],
        "object": {1: True, (2, 3): -float("inf"), "array": 10**30},
        "knots": np.arange(6, dtype=np.float32).reshape(2, 3).T,
        "median": np.float32(0.1),
    }
    save(fitted("gmm")[0], path, metadata=metadata)
    assert_same(load(path, return_metadata=True)[1], metadata)


@pytest.mark.parametrize(
    "arguments",
    [
        {"random_state": np.random.RandomState(0)},
        {"random_state": np.random.default_rng(0)},
        {"class_prior": pd.Series([0.4, 0.6])},
        {"class_prior": {np.int64(0): 0.4, np.int64(1): 0.6}},
        {"unlabeled": pd.NA},
        {"C": np.float32(2), "memory_limit": "64MB"},
    ],
    ids=lambda arguments: "-".join(arguments),
)
def test_a_loaded_model_fits_again_as_the_original_would(arguments, path):
    y = np.where(FEW < 0, np.nan, FEW)
    model = csfm.SFMClassifier(**{"random_state": 0, **arguments}).fit(X, y)
    assert_same(copied(model, path).fit(X, y).coef_, model.fit(X, y).coef_)


def test_a_foreign_init_is_left_out_and_cannot_be_fitted_from_by_mistake(path):
    model = csfm.EfficientMarginClassifier(init=LogisticRegression()).fit(X, FEW)
    loaded = copied(model, path)
    assert_same(loaded.predict_proba(X), model.predict_proba(X))
    assert isinstance(model.init, LogisticRegression)
    with pytest.raises(ValueError, match=r"LogisticRegression \(not stored\)"):
        clone(loaded).fit(X, FEW)


def test_the_views_kept_for_a_warm_start_are_left_out(path):
    model = csfm.AutoClassifier(warm_start=True, random_state=0).fit(X, FEW)
    loaded = copied(model, path)
    assert (loaded.summary(), loaded.suggest().tolist()) == (
        model.summary(),
        model.suggest().tolist(),
    )
    assert_same(loaded.fit(X, FEW).predict_proba(X), model.predict_proba(X))


def test_a_certified_model_is_stored_with_its_posterior(path):
    model = csfm.certify(csfm.SFMClassifier(), X, CLASS_CODES, method="pac-bayes").estimator
    assert_same(copied(model, path), model)


def test_a_custom_model_is_refused_by_name(path):
    with pytest.raises(TypeError, match=r"model\.model, which is a .*Signs"):
        save(csfm.SFMClassifier(Signs()).fit(X, FEW), path)


def test_what_is_not_csfms_is_refused_by_name(path):
    class GMM(csfm.GMM):
        pass

    with pytest.raises(TypeError, match=r"<locals>\.GMM"):
        save(GMM().fit(X), path)
    with pytest.raises(TypeError, match=r"steps\[0\], which is a PCA"):
        save(make_pipeline(PCA(), csfm.GMM()).fit(X), path)
    with pytest.raises(TypeError, match=r"metadata\['on'\], which is a date"):
        save(fitted("gmm")[0], path, metadata={"on": datetime.date(2020, 1, 1)})
    with pytest.raises(TypeError, match="then a path"):
        save(path, fitted("gmm")[0])
    with pytest.raises(NotFittedError):
        save(csfm.GMM(), path)
    assert not path.exists()


def test_nothing_is_pickled(path, monkeypatch):
    for name in ("dump", "dumps", "load", "loads"):
        monkeypatch.delattr(pickle, name)
    assert copied(fitted("sfm-gmm")[0], path).classes_.dtype == object
    with np.load(path, allow_pickle=False) as members:
        assert not any(members[name].dtype.hasobject for name in members if name != "csfm.json")


def test_a_failed_save_leaves_the_old_file_and_nothing_else(path, monkeypatch):
    save(fitted("gmm")[0], path)
    before = path.read_bytes()

    def run_out_of_space(file, *_):
        file.write(b"half")
        raise OSError("No space left on device")

    monkeypatch.setattr(archive, "write_archive", run_out_of_space)
    with pytest.raises(OSError, match="No space"):
        save(fitted("sfm-gmm")[0], path)
    assert path.read_bytes() == before
    assert list(path.parent.iterdir()) == [path]


def test_saving_again_follows_a_link_keeps_the_mode_and_gives_the_same_bytes(path):
    save(fitted("gmm")[0], path)
    before, link = path.read_bytes(), path.with_name("latest")
    path.write_bytes(b"old")
    path.chmod(0o600)
    link.symlink_to(path)
    save(fitted("gmm")[0], link)
    assert (path.read_bytes(), path.stat().st_mode & 0o777) == (before, 0o600)


def test_a_path_that_cannot_hold_a_file_is_named(path):
    with pytest.raises(FileNotFoundError, match="no folder"):
        save(fitted("gmm")[0], path / "model.csfm")
    os.mkfifo(path)
    with pytest.raises(OSError, match="a pipe"):
        save(fitted("gmm")[0], path)
    with pytest.raises(ValueError, match="a pipe"):
        load(path)
