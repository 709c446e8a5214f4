import contextlib
import io
import json
import pickle
import tracemalloc
import warnings
import zipfile

import numpy as np
import pytest

import zaptree
from zaptree.persistence import _archive, describe

from .golden_models import fit


def members(path):
    with zipfile.ZipFile(path) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def rewrite(path, changes, compressed=()):
    """Change members as an editor would, so that their checksums are right. None removes one."""
    contents = members(path) | changes
    with zipfile.ZipFile(path, "w") as archive:
        for name, data in contents.items():
            if data is not None:
                archive.writestr(name, data, zipfile.ZIP_DEFLATED * (name in compressed))


def as_npy(array):
    buffer = io.BytesIO()
    np.save(buffer, array)
    return buffer.getvalue()


def nodes_of(node):
    if isinstance(node, dict | list):
        yield node
        for child in node.values() if isinstance(node, dict) else node:
            yield from nodes_of(child)


def edit(path, kind, change):
    """Call `change(fields)` on the last object of this kind, with its arrays read in."""
    contents = members(path)
    model = json.loads(contents["model.json"])
    fields = [n for n in nodes_of(model) if "type" in n and n["type"] == kind][-1]["fields"]
    files = {
        key: f"arrays/{node['array']}.npy"
        for key, node in fields.items()
        if isinstance(node, dict) and "array" in node
    }
    arrays = {key: np.load(io.BytesIO(contents[file])) for key, file in files.items()}
    view = fields | arrays
    change(view)
    fields.update({key: value for key, value in view.items() if key not in files})
    changes = {file: as_npy(view[key]) for key, file in files.items()}
    rewrite(path, changes | {"model.json": json.dumps(model)})


def refused(path, cause, read=zaptree.load):
    tracemalloc.start()
    try:
        with pytest.raises(ValueError, match=rf"Cannot read .*model\.zaptree: .*{cause}"):
            read(path)
        assert tracemalloc.get_traced_memory()[1] < 5_000_000
    finally:
        tracemalloc.stop()


@pytest.fixture
def saved(path):
    zaptree.save(fit("hurdle_forest_with_sklearn_forest")[0], path)
    return path


@pytest.mark.parametrize("read", [zaptree.load, describe])
def test_other_files_are_no_model_files(read, path):
    for data, cause in [(b"", "empty"), (pickle.dumps({}), "not a zaptree"), (b"a,b", "not a zap")]:
        path.write_bytes(data)
        refused(path, cause, read)
    with open(path, "wb") as file:
        np.savez(file, np.eye(2))
    refused(path, "not a zaptree model file", read)


@pytest.mark.parametrize("read", [zaptree.load, describe])
def test_truncated(read, saved):
    data = saved.read_bytes()
    for length in [*range(4, len(data), 97), len(data) - 1]:
        saved.write_bytes(data[:length])
        refused(saved, "truncated", read)


@pytest.mark.parametrize("read", [zaptree.load, describe])
def test_a_newer_format_is_told_whatever_else_it_holds(read, saved):
    header = {"format_version": describe(saved)["format_version"] + 1, "zaptree_version": "9.0"}
    rewrite(saved, {"zaptree.json": json.dumps(header)}, compressed=["model.json"])
    refused(saved, "a newer zaptree .*9.0.*Upgrade", read)


@pytest.mark.parametrize("read", [zaptree.load, describe])
@pytest.mark.parametrize("header", ["[]", "{", '{"format_version": 0}', '{"format_version": 1}'])
def test_bad_header(read, header, saved):
    rewrite(saved, {"zaptree.json": header})
    refused(saved, "damaged", read)


def test_describe_reads_neither_model_nor_arrays(saved):
    rewrite(saved, {"model.json": "{", "arrays/0.npy": "x"})
    assert describe(saved)["model_class"] == "HurdleForestRegressor"


@pytest.mark.parametrize("name", ["zaptree.json", "model.json", "arrays/0.npy"])
def test_zip_bomb(name, saved):
    rewrite(saved, {name: bytes(20_000_000)}, compressed=[name])
    assert saved.stat().st_size < 100_000
    refused(saved, "is compressed")


def test_members_that_overlap(saved):
    with zipfile.ZipFile(saved, "a") as archive:
        archive.writestr("arrays/999.npy", bytes(100_000))
        archive.filelist += archive.filelist[-1:] * 50
    refused(saved, "claim more bytes than the file has")


@pytest.mark.parametrize(("descr", "shape"), [("<f8", (10**12,)), ("|V0", (10**12,))])
def test_an_array_that_claims_a_huge_shape(descr, shape, saved):
    buffer = io.BytesIO()
    header = {"descr": descr, "fortran_order": False, "shape": shape}
    np.lib.format.write_array_header_1_0(buffer, header)
    rewrite(saved, {"arrays/0.npy": buffer.getvalue()})
    refused(saved, "does not match its shape")


@pytest.mark.parametrize(
    ("limit", "size"), [("MAX_FILE_BYTES", 10_000), ("MAX_JSON_BYTES", 1000), ("MAX_ARRAYS", 3)]
)
def test_both_reading_and_writing_keep_the_limits(limit, size, saved, monkeypatch):
    model, before = zaptree.load(saved), saved.read_bytes()
    monkeypatch.setattr(_archive, limit, size)
    refused(saved, f"too large, .*{size:,}")
    with pytest.raises(ValueError, match=f"Cannot save .*too large, .*{size:,}"):
        zaptree.save(model, saved)
    assert saved.read_bytes() == before


def test_a_pickled_array_is_not_unpickled(saved, tmp_path):
    class Payload:
        def __reduce__(self):
            return open, (str(tmp_path / "ran"), "w")

    rewrite(saved, {"arrays/0.npy": as_npy(np.array([Payload()]))})
    refused(saved, "damaged")
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize(
    ("model", "cause"),
    [
        ('{"type": "builtins:print", "fields": {}}', "does not list"),
        ('{"type": "PoissonRidge", "fields": {"predict": 1}}', "predict"),
        ('{"type": "PoissonRidge", "fields": {"__class__": 1}}', "__class__"),
        ('{"same_as": 0}', "not at hand"),
        ('[{"array": 0}, {"array": 0}]', "used twice"),
        ('{"array": 999}', "missing"),
        ('[{"array": 0, "id": 0}, {"type": "trees", "fields": {"nodes": {"same_as": 0}}}]', "hand"),
        ('{"type": "tuple", "fields": {"items": {"array": 0}}}', "where a list belongs"),
        ("[" * 100_000, "RecursionError"),
    ],
    ids=range(9),
)
def test_bad_model_json(model, cause, saved):
    rewrite(saved, {"model.json": model})
    refused(saved, cause)


def set_node(field, value):
    return lambda fields: fields["nodes"][field].__setitem__(0, value)


@pytest.mark.parametrize(
    ("name", "kind", "change", "cause"),
    [
        ("binary_forest", "trees", set_node("left", 0), "damaged at node 0"),
        ("binary_forest", "trees", set_node("feature", 4), "damaged at node 0"),
        ("binary_forest", "trees", lambda f: f["sizes"].__imul__(2), "damaged"),
        ("binary_forest", "trees", lambda f: f.update(sizes=f["sizes"][:1]), "do not fill"),
        ("binary_forest", "Target", lambda f: f.update(values=f["values"][:3]), "differ in length"),
        ("blend", "Genotypes", lambda f: f["values"].fill(3), "Dosages must lie"),
        ("blend", "object array", lambda f: f["ends"].__iadd__(1), "its lengths"),
        ("hurdle_forest_cv", "RandomState", lambda f: f.update(pos=10**6), "outside its key"),
        *(
            ("hurdle_forest_with_sklearn_forest", "sklearn.DecisionTreeClassifier", change, "tree")
            for change in (
                set_node("left_child", 0),
                set_node("left_child", -1),
                set_node("right_child", 10**6),
                set_node("feature", 4),
                set_node("feature", -2),
                lambda fields: fields.update(values=fields["values"][1:]),
                lambda fields: fields.update(n_features_in_=0),
                lambda fields: fields.update(n_outputs_=2),
            )
        ),
    ],
)
def test_what_compiled_code_would_follow_is_checked(name, kind, change, cause, path):
    zaptree.save(fit(name)[0], path)
    zaptree.load(path)
    edit(path, kind, change)
    refused(path, cause)


def test_changed_bytes_are_refused_or_harmless(saved):
    model, asked = fit("hurdle_forest_with_sklearn_forest")
    data, rng, n_refused = saved.read_bytes(), np.random.default_rng(0), 0
    for _ in range(500):
        damaged = bytearray(data)
        damaged[rng.integers(len(data))] ^= 1 << rng.integers(8)
        saved.write_bytes(damaged)
        try:
            loaded = zaptree.load(saved)
        except ValueError as error:
            n_refused += str(saved) in str(error)
        else:  # the bit lay in a date or a like field of the container
            np.testing.assert_array_equal(loaded.predict(**asked), model.predict(**asked))
    assert n_refused > 400


ODD_VALUES = [None, True, -1, 0, 1, 7, 2**31, -(2**63), 1e300, "", "x", [], [0], {"same_as": 0}]


def scramble(contents, rng):
    """Return one member with one change, which no checksum will show."""
    if rng.random() < 0.5:
        model = json.loads(contents["model.json"])
        nodes = [node for node in nodes_of(model) if node]
        node = nodes[rng.integers(len(nodes))]
        keys = list(node if isinstance(node, dict) else range(len(node)))
        node[keys[rng.integers(len(keys))]] = ODD_VALUES[rng.integers(len(ODD_VALUES))]
        return {"model.json": json.dumps(model)}
    name = f"arrays/{rng.integers(len(contents) - 2)}.npy"
    array = np.load(io.BytesIO(contents[name]))
    noisy = np.frombuffer(bytearray(array.tobytes()), np.uint8)
    noisy[rng.random(len(noisy)) < 2 / (len(noisy) + 1)] = rng.integers(256)
    options = [array[1:], array[None], noisy, *[noisy.view(array.dtype).reshape(array.shape)] * 3]
    return {name: as_npy(options[rng.integers(len(options))])}


@pytest.mark.parametrize("name", ["hurdle_forest", "hurdle_forest_with_sklearn_forest", "blend"])
def test_edited_files_never_crash_the_process(name, path):
    model, asked = fit(name)
    zaptree.save(model, path)
    contents, rng, outcomes = members(path), np.random.default_rng(0), set()
    for _ in range(80):
        rewrite(path, contents | scramble(contents, rng))
        with warnings.catch_warnings(action="ignore"):
            try:
                loaded = zaptree.load(path)
            except ValueError:
                outcomes.add("refused")
                continue
            with contextlib.suppress(Exception):  # an edit can make a model that makes no sense
                loaded.predict(**asked)
                outcomes.add("predicted")
    assert outcomes == {"refused", "predicted"}
