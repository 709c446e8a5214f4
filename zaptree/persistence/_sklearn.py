"""Codecs for the parts of scikit-learn that go with zaptree's models.

Each is rebuilt on top of what the installed scikit-learn makes, which may be a later one.
"""

import inspect
from functools import cache
from typing import Any

import numpy as np

from zaptree.persistence._codec import Codec, Fields, attributes, call, function, restore

ESTIMATORS = {
    "Pipeline": "pipeline",
    "LogisticRegression": "linear_model",
    "Ridge": "linear_model",
    "RidgeCV": "linear_model",
    "RandomForestClassifier": "ensemble",
    "SimpleImputer": "impute",
    "StandardScaler": "preprocessing",
}
SPLITTERS = (
    "GroupKFold",
    "GroupShuffleSplit",
    "KFold",
    "LeaveOneGroupOut",
    "LeaveOneOut",
    "PredefinedSplit",
    "RepeatedKFold",
    "ShuffleSplit",
    "StratifiedKFold",
    "TimeSeriesSplit",
)
METRICS = (
    "accuracy_score",
    "balanced_accuracy_score",
    "d2_tweedie_score",
    "explained_variance_score",
    "f1_score",
    "mean_absolute_error",
    "mean_poisson_deviance",
    "mean_squared_error",
    "mean_tweedie_deviance",
    "median_absolute_error",
    "r2_score",
    "root_mean_squared_error",
)
LEAF = -1  # a leaf's children


def _build_estimator(cls: Any, fields: Fields) -> Any:
    """A parameter that scikit-learn has gained since the file was written takes its default."""
    for name, default in _defaults(cls).items():
        fields.setdefault(name, default)
    return restore(cls, fields)


@cache
def _defaults(cls: Any) -> Fields:
    parameters = inspect.signature(cls).parameters.values()
    return {p.name: p.default for p in parameters if p.default is not p.empty}


def _dump_splitter(splitter: Any) -> Fields:
    state = vars(splitter) | getattr(splitter, "cvargs", {})  # a repeated splitter's n_splits
    return {name: state[name] for name in inspect.signature(type(splitter)).parameters}


def _dump_request(request: Any) -> Fields:
    """What `set_fit_request` and its like were told. The owner only serves error messages."""
    methods = {
        name: method.requests
        for name, method in vars(request).items()
        if name != "owner" and getattr(method, "requests", None)
    }
    owner = request.owner if isinstance(request.owner, str) else type(request.owner).__name__
    return {"owner": owner, "methods": methods}


def _build_request(cls: Any, fields: Fields) -> Any:
    request = cls(owner=fields["owner"])
    for method, requests in fields["methods"].items():
        for name, alias in requests.items():
            vars(request)[method].add_request(param=name, alias=alias)
    return request


def _dump_scorer(scorer: Any) -> Fields:
    return {
        "score_func": scorer._score_func,
        "greater_is_better": scorer._sign > 0,
        "response_method": scorer._response_method,
        "options": scorer._kwargs,
        "request": vars(scorer).get("_metadata_request"),
    }


def _build_scorer(make_scorer: Any, fields: Fields) -> Any:
    options, request = fields.pop("options"), fields.pop("request")
    scorer = make_scorer(**fields, **options)
    if request is not None:
        scorer._metadata_request = request
    return scorer


def _dump_tree(model: Any) -> Fields:
    fields = attributes(model)
    if "tree_" in fields:
        state = fields.pop("tree_").__reduce__()[2]
        # The copy has zeros between the fields, where the original has stray memory.
        nodes = np.zeros(len(state["nodes"]), state["nodes"].dtype)
        for name in nodes.dtype.names or ():
            nodes[name] = state["nodes"][name]
        fields |= {"nodes": nodes, "values": state["values"]}
    return fields


def _build_tree(cls: Any, fields: Fields) -> Any:
    """scikit-learn follows a tree's nodes without a check, so they are checked here."""
    if "tree_" in fields:
        raise ValueError("a decision tree is not stored as arrays")
    if "nodes" not in fields:
        return _build_estimator(cls, fields)
    stored, values = fields.pop("nodes"), np.ascontiguousarray(fields.pop("values"), np.float64)
    model = _build_estimator(cls, fields)
    if stored.ndim != 1 or not values.size or values.shape[:-1] != (len(stored), model.n_outputs_):
        raise ValueError("a decision tree's values do not match its nodes")
    n_classes = np.array(model.n_classes_, np.intp, ndmin=1)
    if n_classes.shape != (model.n_outputs_,) or n_classes.max() != values.shape[-1]:
        raise ValueError("a decision tree's values do not match its classes")
    tree_class, state = _blank_tree(cls)
    nodes = np.zeros(len(stored), state["nodes"].dtype)
    for name in set(nodes.dtype.names or ()).intersection(stored.dtype.names):
        nodes[name] = stored[name]
    depth = _checked_depth(nodes, model.n_features_in_)
    model.tree_ = tree_class(model.n_features_in_, n_classes, model.n_outputs_)
    model.tree_.__setstate__(
        state | {"nodes": nodes, "values": values, "node_count": len(nodes), "max_depth": depth}
    )
    return model


@cache
def _blank_tree(cls: Any) -> tuple[Any, Fields]:
    """A trivial fit shows this version's tree class and node layout."""
    tree_class, _, state = cls(random_state=0).fit([[0]], [0]).tree_.__reduce__()
    return tree_class, state | {"nodes": state["nodes"].copy(), "values": None}


def _checked_depth(nodes: np.ndarray, n_features: int) -> int:
    is_split = nodes["left_child"] != LEAF
    children = np.column_stack([nodes["left_child"], nodes["right_child"]])
    features = nodes["feature"][is_split]
    if not (
        type(n_features) is int
        and np.array_equal(np.sort(children[is_split], axis=None), np.arange(1, len(nodes)))
        and (children[is_split] > np.flatnonzero(is_split)[:, None]).all()
        and (children[~is_split] == LEAF).all()
        and ((features >= 0) & (features < n_features)).all()
    ):
        raise ValueError("a decision tree's nodes do not form a tree over its features")
    depth, level = 0, np.array([0])
    while len(level := children[level[is_split[level]]].ravel()):
        depth += 1
    return depth


_CODECS = {
    **{
        name: Codec(f"sklearn.{module}:{name}", attributes, _build_estimator)
        for name, module in ESTIMATORS.items()
    },
    **{
        name: Codec(f"sklearn.model_selection:{name}", _dump_splitter, call, ("test_fold",))
        for name in SPLITTERS
    },
    **{name: function(f"sklearn.metrics:{name}") for name in METRICS},
    "DecisionTreeClassifier": Codec(
        "sklearn.tree:DecisionTreeClassifier",
        _dump_tree,
        _build_tree,
        ("nodes", "values", "n_classes_"),
    ),
    "MetadataRequest": Codec(
        "sklearn.utils.metadata_routing:MetadataRequest",
        _dump_request,
        _build_request,
        ("methods",),
    ),
    "scorer": Codec("sklearn.metrics:make_scorer", _dump_scorer, _build_scorer),
}
SKLEARN = {f"sklearn.{name}": codec for name, codec in _CODECS.items()}
