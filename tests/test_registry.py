import ast
from pathlib import Path

import pytest

import defaug
import defaug_plugins
from defaug import InputError
from defaug.registry import Registry

PLUGIN = """
from defaug import Augmenter, hookimpl
class Mine(Augmenter):
    name = {name!r}
@hookimpl
def defaug_components():
    return [Mine]
"""


@pytest.fixture
def install(tmp_path, monkeypatch):
    def package(name, source):
        (tmp_path / f"{name}.py").write_text(source)
        (info := tmp_path / f"{name}-1.0.dist-info").mkdir()
        (info / "METADATA").write_text(f"Name: {name}\nVersion: 1.0")
        (info / "entry_points.txt").write_text(f"[defaug]\n{name} = {name}")
        monkeypatch.syspath_prepend(tmp_path)

    return package


def test_an_installed_package_is_found_and_a_broken_one_blocks_only_itself(install):
    install("working", PLUGIN.format(name="mine"))
    install("failing", "import no_such_library")
    registry = Registry()
    assert registry.find("plugin", "mine").distribution == "working"
    with pytest.raises(InputError, match=r"failing failed to load.*no_such_library"):
        registry.component("its-plugin")


def test_two_plugins_with_one_name_name_both_packages(install):
    install("rival", PLUGIN.format(name="dcgan"))
    with pytest.raises(InputError, match=r"rival and defaug|defaug and rival"):
        Registry().component("dcgan")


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
