import pytest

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
