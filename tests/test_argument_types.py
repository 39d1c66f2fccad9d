import inspect
import pickle
from pathlib import Path

import pytest

import propter
from propter import InputError

FUNCTIONS = [
    name
    for name in propter.__all__
    if inspect.isfunction(getattr(propter, name)) and not name.startswith("register")
]


@pytest.mark.parametrize("name", FUNCTIONS)
def test_public_function_refuses_wrong_type_for_each_parameter(name):
    function = getattr(propter, name)
    parameters = inspect.signature(function).parameters.values()
    required = [
        item for item in parameters if item.default is item.empty and item.kind != item.VAR_POSITIONAL
    ]
    valid_values = {item.name: "text" for item in required}
    if name == "render":
        valid_values["plan"] = propter.plan(text="1. Boil the pasta.\n2. Drain it.")
    for parameter in parameters:
        if parameter.kind == parameter.VAR_POSITIONAL:
            args, kwargs = [*valid_values.values(), object()], {}
        else:
            args, kwargs = [], valid_values | {parameter.name: object()}
        with pytest.raises(InputError, match=rf"argument '{parameter.name}' of {name}\(\) must be"):
            function(*args, **kwargs)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: propter.ask("Does a cause b?", premise=["a causes b."]), "must be str or None, not list"),
        (lambda: propter.load(None), "must be str or a path or Model, not NoneType"),
        (lambda: propter.generate("ts2", count=True), "'count'"),
        (lambda: propter.generate("ts2", settings={1: 2}), "'settings'"),
        (lambda: propter.train("transitivity", data={"chains": 3}), "'data'"),
        (lambda: propter.compare(["a", 3], "b"), "'baseline'"),
        (lambda: propter.plan(text="1. a\n2. b", dependent=(0, 1)), "'dependent'"),
        (lambda: propter.predict("solver", [{1: 2}]), "the premise is missing"),
        (lambda: propter.load("solver").predict(3), "expected a list of examples"),
    ],
)
def test_wrong_type_message_names_the_argument(call, message):
    with pytest.raises(InputError, match=message):
        call()


def test_validation_accepts_paths_and_does_not_consume_iterators():
    examples = propter.generate("reversed-3", count=4, output=Path("a.jsonl"))
    assert len(propter.predict("solver", iter(examples))) == 4


def test_wrapped_function_keeps_docstring_and_can_be_pickled():
    assert propter.ask.__doc__ == inspect.unwrap(propter.ask).__doc__
    assert pickle.loads(pickle.dumps(propter.ask)) is propter.ask
