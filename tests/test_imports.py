import ast
from pathlib import Path

import defaug
import defaug_plugins

LAYERS = """cli testing scaffold workflow report deploy study run recipe split data parts interfaces
    samples formats runtime"""


def imported_by(package):
    return imports_in(Path(package.__file__).parent.rglob("*.py"))


def imports_in(paths):
    for path in paths:
        for node in ast.walk(ast.parse(path.read_text("utf-8"))):
            if isinstance(node, ast.ImportFrom):
                yield node.module
            elif isinstance(node, ast.Import):
                yield from (alias.name for alias in node.names)


def test_built_ins_use_the_public_api_and_the_core_imports_no_plugin():
    assert not [name for name in imported_by(defaug_plugins) if name.startswith("defaug.")]
    assert not [name for name in imported_by(defaug) if name.startswith("defaug_plugins")]


def test_the_example_plugin_uses_the_public_api():
    sources = (Path(__file__).parents[1] / "examples/diffusion/defaug_diffusion").rglob("*.py")
    assert [name for name in imports_in(sources) if name.partition(".")[0] == "defaug"] == [
        "defaug"
    ] * 2


def test_the_core_imports_downwards_except_to_run_a_recipe_or_a_study():
    core, layers = Path(defaug.__file__).parent, LAYERS.split()
    assert set(layers) == {path.parent.name for path in core.glob("*/__init__.py")}
    upwards = {
        (path.relative_to(core).as_posix(), name.split(".")[1])
        for place, layer in enumerate(layers)
        for path in (core / layer).rglob("*.py")
        for name in imports_in([path])
        if name.split(".")[:2] in [["defaug", higher] for higher in layers[:place]]
    }
    assert upwards == {("recipe/model.py", "workflow"), ("study/design.py", "workflow")}
