"""An object of the wrong kind, passed to any public function, is refused by the name of its argument."""

import inspect
import pickle
from functools import partial

import numpy as np
import pytest
import torch

import channelchart as cc
from channelchart import metrics
from channelchart.support.arguments import signature_of


class Wrong:
    """Of no use as any argument."""


# Results, which no user builds; and scikit-learn's rule that `fit` checks the settings, not the constructor.
UNCHECKED = {"InputError", "Estimate", "Model", "ConstrainedAutoencoder", "Term.draw"}
# These take any object with the right attributes, or load a class late, so they are refused inside a full call.
CHECKED_INSIDE = {
    "fit": ("floor_plan", "evidence", "terms"),
    "Measurements": ("floor_plan",),
    "from_sionna": ("result", "scene"),
    "from_deepmimo": ("dataset",),
    "ConstrainedAutoencoder.fit": ("y",),
}


def public_functions():
    """By name; a method comes with None for its object, since its arguments are checked before it runs."""
    for package in (cc, metrics):
        for name in package.__all__:
            if callable(found := getattr(package, name)):
                yield name, found
            for method, member in vars(found).items() if isinstance(found, type) else ():
                if not method.startswith(("_", "set_")) and isinstance(member, classmethod | type(public_functions)):
                    is_bound = isinstance(member, classmethod)
                    yield f"{name}.{method}", getattr(found, method) if is_bound else partial(member, None)


def test_every_argument_of_every_public_function_is_checked():
    tried, missed = 0, []
    for name, function in public_functions():
        for argument, parameter in {} if name in UNCHECKED else signature_of(function).parameters.items():
            if parameter.kind is parameter.VAR_KEYWORD or argument in CHECKED_INSIDE.get(name, ()):
                continue
            for wrong in (Wrong(), [Wrong()], {Wrong(): Wrong()}):
                tried += 1
                with pytest.raises(TypeError) as caught:
                    function(**{argument: wrong})
                if not (
                    isinstance(caught.value, cc.InputError) and str(caught.value).startswith(f"{argument} must be")
                ):
                    missed.append(f"{name}({argument}={wrong})")
    assert not missed and tried > 500


@pytest.fixture(scope="module")
def model(small_dataset):
    return cc.fit(small_dataset, "fingerprint")


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda data, model: cc.evaluate(data, model), "^model must be a Model.*, not a Dataset"),
        (lambda data, model: cc.evaluate(model, data.measurements), "^data must be a Dataset, not Measurements"),
        (lambda data, model: cc.evaluate(model, data, gain_db="3"), "^gain_db must be a number or None, not '3'"),
        (lambda data, model: cc.fit("d.h5"), "^measurements must be Measurements, a Dataset or .*load_dataset"),
        (lambda data, model: cc.fit(data, anchors=0.1), "^anchors must be Anchors or None, not 0.1.*reveal_anchors"),
        (lambda data, model: cc.fit(data, seed=0.5), "^seed must be a whole number"),
        (lambda data, model: cc.fit(data, floor_plan=Wrong()), "^floor_plan must be"),
        (lambda data, model: cc.fit(data, evidence=Wrong()), "^evidence takes"),
        (lambda data, model: cc.fit(data, evidence=np.ones(3)), "^evidence takes"),
        (lambda data, model: cc.fit(data, "plain", terms=[len]), "^terms must be a list"),
        (lambda data, model: cc.plot_chart(model), "^chart must be an array of numbers, not a Model"),
        (lambda data, model: cc.plot_chart([[1, 2], [3]]), "^chart must be an array"),
        (lambda data, model: cc.plot_chart([["x", "y"]]), "^chart must be an array"),
        (lambda data, model: cc.import_dataset("a.npy", every=Wrong()), "every"),
        (lambda data, model: cc.ConstrainedAutoencoder(steps=Wrong()).fit(np.eye(3)), "steps"),
        (lambda data, model: model.locate(data, causal="no"), "^causal must be True or False"),
        (lambda data, model: model.save(None), "^path must be text or a path, not None"),
    ],
)
def test_a_likely_slip_is_named(small_dataset, model, call, message):
    with pytest.raises(cc.InputError, match=message):
        call(small_dataset, model)


def test_the_numbers_and_arrays_of_other_libraries_pass(small_dataset, model):
    again = cc.fit(small_dataset, np.str_("fingerprint"), seed=np.int32(0), max_speed=np.array(3.0))
    csi = small_dataset.measurements.csi[:2]
    for given in (csi.tolist(), torch.tensor(csi)):
        np.testing.assert_array_equal(again.locate(given, causal=np.False_, gain_db=0), model.locate(csi))
    assert len(cc.embed(np.array([["a", "b"], ["b", "c"], ["a", "c"]]), range(3, 6)).positions) == 3


def test_a_checked_function_keeps_its_help_and_can_be_sent_to_a_worker():
    assert "seed" in inspect.signature(cc.fit).parameters and cc.fit.__doc__.startswith("Learns a chart")
    assert pickle.loads(pickle.dumps([cc.fit, metrics.align])) == [cc.fit, metrics.align]
