import numpy as np
import onnxruntime
import pytest
import torch
from PIL import Image

from defaug import load_images
from support import boards, defaug_cli, read_csv, save, texture, tiny_recipe


def test_predict_repeats_the_runs_own_answers(finished):
    rows = read_csv(finished.folder / "predictions.csv")
    for row, prediction in zip(rows, finished.predict(r["image"] for r in rows), strict=True):
        assert prediction.label == row["predicted"]
        assert prediction.scores["dark"] == pytest.approx(float(row["dark"]), abs=1e-5)


def test_an_unreadable_photo_is_an_error_and_never_good(finished, photos, tmp_path):
    (photos / "light/bad.png").write_text("not a photo")
    save(photos / "light/deep.png", texture(3).astype(np.uint16) << 4)
    save(photos / "light/light0_mask.png", np.zeros((48, 48), np.uint8))
    outcome = defaug_cli("predict", finished.folder, photos, "--csv", tmp_path / "p.csv")
    rows = read_csv(tmp_path / "p.csv")
    assert outcome.exit_code == 2
    assert (len(rows), list(rows[0])) == (18, ["image", "label", "dark", "light"])
    failed = [row for row in rows if row["label"].startswith("error")]
    assert [(row["image"].rpartition("/")[2], row["light"]) for row in failed] == [
        ("bad.png", ""),
        ("deep.png", ""),
    ]


def test_predictions_never_replace_the_users_own_table(finished, photos):
    (table := photos / "list.csv").write_text("image,label\ndark/dark0.png,dark\n")
    assert defaug_cli("predict", finished.folder, table, "--csv", table).exit_code == 2
    assert table.read_text().endswith("dark0.png,dark\n")


def test_generate_makes_new_images_that_are_known_as_synthetic(finished, tmp_path):
    assert (
        defaug_cli("generate", finished.folder, "--count", 3, "--out", tmp_path / "more").exit_code
        == 0
    )
    more = load_images(tmp_path / "more")
    assert [(row.label, row.origin) for row in more.rows] == [(0, "generated")] * 3 + [
        (1, "generated")
    ] * 3
    assert more.sources == finished.dataset.sources
    assert {row.id for row in more.rows}.isdisjoint(row.id for row in finished.dataset.rows)


def test_a_photo_named_like_a_mask_and_an_unlabelled_list_are_classified(finished, tmp_path):
    save(tmp_path / "p/bottle_label.jpg", texture(0))
    (tmp_path / "p/list.csv").write_text("Image\nbottle_label.jpg\n")
    found = finished.predict([tmp_path / "p", tmp_path / "p/list.csv"])
    assert [(p.image.name, p.error) for p in found] == [("bottle_label.jpg", None)] * 2


def test_a_photo_on_another_scale_gets_no_class_here_or_in_onnx(tmp_path):
    for seed in range(4):
        save(tmp_path / f"p/{seed % 2}/{seed}.png", texture(seed).astype(np.uint16) << 4)
    result = tiny_recipe(expand=[]).run(tmp_path / "p")
    brighter = texture(0).astype(np.uint16) << 8
    assert "white is 4095" in next(result.predict(save(tmp_path / "x.png", brighter))).error
    result.export(tmp_path / "m.onnx")
    session = onnxruntime.InferenceSession(tmp_path / "m.onnx")
    assert session.run(None, {"image": brighter[None, ..., None]})[1].tolist() == [2]


def test_arrays_tensors_and_pillow_images_score_as_their_file_does(finished, tmp_path):
    pixels = texture(5, (40, 50), 100)
    (expected,) = finished.predict(save(tmp_path / "x.png", pixels))
    tensor = torch.from_numpy(pixels)[None]
    forms = [pixels, np.dstack([pixels] * 3), Image.fromarray(pixels), tensor, tensor / 255]
    found = [*finished.predict(forms), *finished.predict(iter(forms)), *finished.predict(pixels)]
    found += finished.predict(torch.stack([tensor] * 2))
    assert [p.image for p in found] == [*range(5), *range(5), 0, 0, 1]
    assert all(p.scores == pytest.approx(expected.scores, abs=1e-5) for p in found)
    assert all(p.error for p in finished.predict([pixels * 2.0, np.zeros((4, 4, 7), np.uint8), 5]))


def test_a_model_trained_on_crops_finds_a_small_defect_anywhere_in_a_frame(tmp_path):
    boards(tmp_path / "b", 24)
    recipe = tiny_recipe(data={"crop": 24}, expand=[]).set({"classifier.steps": 150})
    result = recipe.run(tmp_path / "b")
    frames = [texture(90 + n, (150, 211)) for n in range(4)]
    for frame, (top, left) in zip(frames[1:], [(8, 8), (70, 101), (134, 194)], strict=True):
        frame[top : top + 6, left : left + 8] = 0
    found = list(result.predict(frames))
    assert [p.label for p in found] == ["good", "dark", "dark", "dark"]
    result.export(tmp_path / "m.onnx")
    session = onnxruntime.InferenceSession(tmp_path / "m.onnx")
    for images in (frames, [frames[0][:24, :30]], [frames[1][:20]]):
        scores, _ = session.run(None, {"image": np.stack(images)[..., None]})
        expected = [list(p.scores.values()) for p in result.predict(images)]
        assert np.abs(scores - expected).max() < 5e-3
