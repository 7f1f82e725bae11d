import jsonschema
import pytest
from hypothesis import given
from hypothesis import strategies as st

from defaug import Data, InputError, Recipe, Split
from defaug.documents import parse_yaml
from defaug.recipe.schema import recipe_schema
from defaug.registry import registry
from defaug_plugins import (
    DCGAN,
    FID,
    SSIM,
    WGANGP,
    Classical,
    LightVGG,
    Oversample,
    ResBHAMDCGAN,
    Timm,
)

counts = st.integers(2, 10**6)
rates = st.floats(1e-12, 1)
names = st.text(min_size=1) | st.sampled_from(
    ["NO", "01", "1e3", "null", "2024-01-01", "0x1F", "1_0", "=", "true"]
)
gans = st.one_of(
    st.builds(kind, preset=st.sampled_from(["default", "paper"]), steps=counts, learning_rate=rates)
    for kind in (DCGAN, WGANGP, ResBHAMDCGAN)
)
augmenters = st.builds(Oversample, to=st.none() | counts) | st.builds(
    Classical, noise=rates, kornia=st.just([{"use": "RandomBoxBlur", "kernel_size": (3, 3)}])
)
sides = st.integers(8, 4096)
recipes = st.builds(
    Recipe,
    data=st.builds(
        Data,
        path=st.sampled_from([None, "a b/划痕", "sample:gears"]),
        size=st.none() | sides | st.tuples(sides, sides),
        good=st.none() | names,
    ),
    split=st.builds(Split, val=st.floats(0, 0.4), test=st.floats(0, 0.5)),
    expand=st.builds(
        lambda first, rest: [first, *rest], gans, st.lists(gans | augmenters, max_size=3)
    ),
    online=st.lists(augmenters, max_size=2),
    classifier=st.builds(LightVGG, epochs=st.none() | counts) | st.builds(Timm, model=names),
    metrics=st.lists(st.builds(FID, features=names) | st.builds(SSIM), max_size=2),
    seed=st.integers(0, 2**64),
)


@given(recipes, st.booleans())
def test_any_recipe_survives_the_trip_to_yaml_and_back(recipe, defaults):
    assert Recipe.from_yaml(recipe.to_yaml(defaults=defaults)) == recipe


def test_yaml_and_python_give_the_same_value():
    text = "data: {good: 01}\nexpand: [{use: dcgan, learning_rate: 1e-4}]\nclassifier: light-vgg"
    python = Recipe(data=Data(good="01"), expand=[DCGAN(learning_rate=1e-4)], classifier=LightVGG())
    assert Recipe.from_yaml(text) == python


def test_paths_are_relative_to_the_recipe_file(tmp_path):
    (tmp_path / "r.yaml").write_text("data: {path: p}\nclassifier: {use: timm, weights: w.pt}")
    recipe = Recipe.load(tmp_path / "r.yaml")
    assert (recipe.data.path, recipe.classifier.weights) == (tmp_path / "p", tmp_path / "w.pt")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("clasifier: lenet", "unknown key 'clasifier'. Did you mean 'classifier'"),
        (
            "expand: [oversample, {use: dcgan, step: 5}]",
            "expand.1: unknown key 'step'. Did you mean 'steps'",
        ),
        ("expand: [dcgann]", "Did you mean 'dcgan'"),
        ("expand: [lenet]", "'lenet' belongs under 'classifier'"),
        ("online: [dcgan]\nclassifier: lenet", "'dcgan' belongs under 'expand'"),
        ("expand: [{use: dcgan, steps: 0}]", "expand.0.steps: .*greater than"),
        ("metrics: [classification]", "needs a classifier"),
        ("metrics: [ssim]", "needs a generator"),
        ("split: {val: 0.5, test: 0.5}", "less than 1"),
        ("data: {size: 2}", r"data\.size"),
        ("format: 2\nnew: 1", "has format 2"),
        ("seed: 1\nseed: 2", "line 2"),
        ("- a", "a recipe is a set of keys"),
        ("a: " + "[" * 5000, "not valid YAML"),
        ("seed: !!python/object/apply:os.getcwd []", "not valid YAML"),
        (
            "a0: &a0 [x, x]\n"
            + "".join(f"a{i + 1}: &a{i + 1} [*a{i}, *a{i}]\n" for i in range(25)),
            "holds more than",
        ),
    ],
)
def test_a_bad_recipe_names_the_key_and_the_cause(text, message):
    with pytest.raises(InputError, match=message):
        Recipe.from_yaml(text)


def test_an_oversized_recipe_is_refused(tmp_path):
    (tmp_path / "r.yaml").write_text("#" * 300_000)
    with pytest.raises(InputError, match="the limit is"):
        Recipe.load(tmp_path / "r.yaml")


def test_dotted_keys_reach_plugins_by_place_or_name():
    recipe = Recipe(expand=[Oversample(), DCGAN(samples=7)], classifier=LightVGG(epochs=3))
    changed = recipe.set(
        {"expand.1.steps": 5, "expand.dcgan.preset": "paper", "classifier.steps": 9}
    )
    assert changed.expand[1] == DCGAN(preset="paper", steps=5, samples=7)
    assert changed.expand[1].epochs is changed.classifier.epochs is None
    assert changed.set({"expand.1.preset": "default"}).expand[1] == DCGAN(steps=5, samples=7)
    with pytest.raises(InputError, match=r"expand\.2\.steps"):
        recipe.set({"expand.2.steps": 5})


def test_the_schema_accepts_the_built_in_recipes_and_rejects_a_misspelling():
    validator = jsonschema.Draft202012Validator(recipe_schema())
    for entry in registry().entries["recipe"]:
        assert validator.is_valid(parse_yaml(entry.value().to_yaml(), "")), entry.name
    assert not validator.is_valid({"expand": [{"use": "dcgan", "step": 1}]})
    assert not validator.is_valid({"classifier": "dcgan"})
    assert not validator.is_valid({"classifier": {"use": "probe", "epochs": 3}})
