import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from defaug import Batch, Defect, Defects

SIZE = 20, 30
masks = st.integers(0, 999).map(lambda seed: np.random.default_rng(seed).random(SIZE) > 0.93)


@given(masks)
def test_a_mask_survives_being_split_into_defects_and_stored(mask):
    assert np.array_equal(Defects.decoded(Defects.from_mask(2, mask).encoded()).union(), mask)


@given(masks)
def test_flips_and_quarter_turns_move_masks_exactly(mask):
    defects = Defects.from_mask(0, mask)
    assert np.array_equal(defects.warped([[-1, 0, 30], [0, 1, 0]]).union(), mask[:, ::-1])
    assert np.array_equal(
        defects.warped([[0, 1, 0], [-1, 0, 30]], (30, 20)).union(), np.rot90(mask)
    )
    assert np.array_equal(defects.cropped(3, 4, 15, 22).union(), mask[3:15, 4:22])


def test_a_stated_box_keeps_its_fractions_and_stays_a_box():
    defects = Defects(SIZE, [Defect(1, (2.25, 3.5, 9.75, 8))])
    (flipped,) = defects.warped([[-1, 0, 30], [0, 1, 0]])
    assert (flipped.label, flipped.box, flipped.mask) == (1, (20.25, 3.5, 27.75, 8), None)
    assert defects.resized((40, 15))[0].box == (1.125, 7, 4.875, 16)
    assert not defects.warped([[1, 0, 40], [0, 1, 0]])


def test_the_smallest_defect_keeps_a_pixel():
    mask = np.zeros((4000, 3000), bool)
    mask[3999, 1500] = True
    assert Defects.from_mask(0, mask).resized((8, 8)).union()[7].sum() == 1


@pytest.mark.parametrize("box", [(5, 5, 5, 9), (0, 0, 31, 9), (float("nan"), 0, 4, 4)])
def test_an_impossible_box_is_refused(box):
    with pytest.raises(ValueError, match="box"):
        Defects(SIZE, [Defect(0, box)])


def test_a_batch_moves_pixels_masks_and_boxes_alike_and_keeps_the_unannotated_apart():
    two = Defects(SIZE, [Defect(1, (0, 0, 4, 2)), Defect(2, (10, 5, 12, 9))])
    batch = Batch(torch.rand(3, 3, *SIZE), torch.zeros(3), defects=[two, Defects(SIZE), None])
    moved = batch.moved(lambda planes: planes.flip(3))
    assert [(d.label, d.box) for d in moved.defects[0]] == [
        (1, (26, 0, 30, 2)),
        (2, (18, 5, 20, 9)),
    ]
    assert (len(moved.defects[1]), moved.defects[2]) == (0, None)
    assert moved.masked.tolist() == [True, True, False]
    assert torch.equal(moved.masks, batch.masks.flip(3))
    assert moved[torch.tensor([2, 0])].defects[1] is moved.defects[0]
