import os
import subprocess
import sys
from pathlib import Path

import pytest
import torch
from safetensors.torch import load_file

import shared_gradients
from defaug import Result, Runtime
from support import tiny_recipe

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="names Linux's loopback")


def torchrun(*arguments):
    loopback = ["--rdzv-backend=c10d", "--rdzv-endpoint=127.0.0.1:0", "--local-addr=127.0.0.1"]
    command = [sys.executable, "-m", "torch.distributed.run", "--nproc-per-node=2", *loopback]
    environment = os.environ | {"GLOO_SOCKET_IFNAME": "lo"}
    subprocess.run([*command, *map(str, arguments)], env=environment, check=True, timeout=200)


def test_two_processes_get_the_critic_gradients_of_one():
    torchrun(shared_gradients.__file__, "gradients")
    alone = shared_gradients.critic_gradients(Runtime(torch.device("cpu")))
    for rank in (0, 1):
        torch.testing.assert_close(load_file(f"gradients-{rank}"), alone, rtol=1e-3, atol=1e-4)


def test_no_thread_of_the_team_outlives_it(tmp_path):
    (script := tmp_path / "script.py").write_text(
        "import pathlib, torch\n"
        "from defaug.runtime.team import joined\n"
        "with joined():\n"
        "    torch.optim.Adam([torch.ones(1)]).step()\n"
        "names = [path.read_text() for path in pathlib.Path('/proc/self/task').glob('*/comm')]\n"
        "pathlib.Path('threads').write_text(''.join(names))\n"
    )
    torchrun(script)
    assert "gloo" not in Path("threads").read_text()


def test_a_recipe_shares_its_gans_and_writes_one_folder(photos, tmp_path):
    recipe = tiny_recipe(device="cpu").on(photos)
    endless = {"expand.0.per": "class", "expand.0.steps": 10**6, "expand.0.minutes": 0.02}
    (tmp_path / "recipe.yaml").write_text(recipe.set(endless).to_yaml())
    torchrun("-m", "defaug", "recipe", "run", tmp_path / "recipe.yaml", "--out", "out")
    record = Result("out").record
    assert ["2 processes" in model.fit.runtime for model in record.generators] == [True, True]
    assert "processes" not in record.classifier.fit.runtime
