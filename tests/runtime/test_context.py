import pytest
import torch

from defaug import Context, InputError, Runtime, TrainingError
from defaug.runtime.cache import cached


def fit(context, poisoned=lambda step: False):
    torch.manual_seed(0)
    model = torch.nn.Linear(2, 1)
    optimizer = torch.optim.Adam(model.parameters())
    for step in context.steps(60, {"model": model, "optimizer": optimizer}):
        loss = model(torch.randn(4, 2)).square().mean() * (torch.nan if poisoned(step) else 1)
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        context.log(loss=loss)
    return model.weight


def test_a_passing_non_finite_loss_is_rolled_back():
    faults = [30]
    context = Context(Runtime.choose("cpu"))
    assert fit(context, lambda step: step in faults and faults.pop()).isfinite().all()
    assert [step for step, _ in context.curves["loss"]] == [25, 50, 60]


def test_a_lasting_one_fails_clearly():
    with pytest.raises(TrainingError, match="after 3 rollbacks"):
        fit(Context(Runtime.choose("cpu")), lambda step: step == 30)


def test_a_missing_device_is_bad_input():
    with pytest.raises(InputError, match="no 'cuda:99'"):
        Runtime.choose("cuda:99")


def test_a_damaged_cache_entry_is_rebuilt():
    builds = []

    def build(folder):
        builds.append((folder / "value").write_text("right"))

    (cached("test", 1, build) / "value").write_text("wrong")
    assert [(cached("test", 1, build) / "value").read_text() for _ in range(2)] == ["right"] * 2
    assert len(builds) == 2
