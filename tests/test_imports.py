import ast
from graphlib import TopologicalSorter
from pathlib import Path

import defaug
import defaug_plugins

LAYERS = """cli testing scaffold workflow report deploy measure train synthesize plan runs
    recipe split data interfaces parts samples formats runtime"""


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


def core_imports():
    """Each core module's, with those that are made late or only for types."""
    core = Path(defaug.__file__).parent
    files = {
        ".".join(path.relative_to(core.parent).with_suffix("").parts).removesuffix(
            ".__init__"
        ): path
        for path in core.rglob("*.py")
    }
    graph = {name: set() for name in files}
    for name, path in files.items():
        for node in ast.walk(ast.parse(path.read_text("utf-8"))):
            if isinstance(node, ast.ImportFrom):
                inner = {f"{node.module}.{alias.name}" for alias in node.names} & files.keys()
                graph[name] |= inner or {node.module} & files.keys()
    return graph


def test_no_core_files_import_each_other_in_a_circle():
    graph = core_imports()
    assert len(list(TopologicalSorter(graph).static_order())) == len(graph) > 50


def test_each_core_folder_imports_only_those_below_it():
    places = {layer: place for place, layer in enumerate(LAYERS.split())}
    core = Path(defaug.__file__).parent
    assert places.keys() == {path.parent.name for path in core.glob("*/__init__.py")}
    upwards = {
        (name, other)
        for name, others in core_imports().items()
        for other in others
        if places.get(other.split(".")[1], 99) < places.get(f"{name}.".split(".")[1], 0)
    }
    assert not upwards
