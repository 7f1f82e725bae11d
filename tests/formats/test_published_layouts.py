"""Sets as labelling tools and public collections lay them out."""

import re
from collections import Counter

import pytest

from defaug.errors import InputError
from defaug.formats.good_names import is_good_name
from defaug.formats.recognise import photos_to_judge
from drawing import SQUARE, blot, coco, labelme, listed, put, voc

MASK, BLANK, ROW = blot(), blot(0), "0 0.5 0.5 0.2 0.2\n"
PIT, POLYGON = voc(("pit", 31, 11, 40, 20)), labelme(("pit", "polygon", SQUARE))


def lay_out(root, files):
    """Keys are paths, in which `{a,b}` stands for each and `#` for 1 to 3. `None` is a photo."""
    for name, content in files.items():
        if choice := re.search("{(.*?)}|#", name):
            for word in (choice[1] or "1,2,3").split(","):
                lay_out(root, {name.replace(choice[0], word): content})
        else:
            put(root / name, content)
    return root


def photos(*names):
    return dict.fromkeys(names)


def rows(header, row):
    return "\n".join([header, *(row.replace("#", n) for n in "123")])


def boxes(name):
    return coco([name.replace("#", n) for n in "123"], *[{"bbox": [30, 10, 10, 10]}] * 3)


def summary(found):
    """The photos in each class, those with a marked defect, and those on each side."""
    labels = Counter(photo.label for photo in found.photos)
    sides = Counter(photo.side for photo in found.photos if photo.side)
    marked = sum(bool(p.shapes or any(mask.values for mask in p.masks)) for p in found.photos)
    counted = [*sorted(labels.items()), ("marked", marked), *sorted(sides.items())]
    return " ".join(f"{name}={count}" for name, count in counted if count)


# fmt: off
READ = {
    "Roboflow YOLO": ("pit=6 marked=6 train=3 val=3", {
        "{train,valid}/images/#_jpg.rf.ab.jpg": None, "{train,valid}/labels/#_jpg.rf.ab.txt": ROW,
        "data.yaml": "train: ../train/images\nval: ../valid/images\ntest: ../test/images\n"
        "names: [pit]", "README.roboflow.txt": "x"}),
    "Roboflow Darknet": ("pit=6 marked=6 train=3 val=3", {
        "{train,valid}/#.jpg": None, "{train,valid}/#.txt": ROW,
        "{train,valid}/_darknet.labels": "pit"}),
    "Roboflow COCO": ("pit=6 marked=6 train=3 val=3", {
        "{train,valid}/#.jpg": None, "{train,valid}/_annotations.coco.json": boxes("#.jpg")}),
    "CVAT YOLO": ("pit=3 marked=3", {
        "obj_train_data/#.PNG": None, "obj_train_data/#.txt": ROW, "obj.names": "pit",
        "obj.data": "classes = 1", "train.txt": rows("", "data/obj_train_data/#.PNG")}),
    "CVAT COCO": ("pit=6 marked=6 test=3 train=3", {
        "images/{Train,Test}/#.jpg": None,
        "annotations/instances_{Train,Test}.json": boxes("#.jpg")}),
    "CVAT CamVid": ("pit=3 marked=3", {
        "default/#.jpg": None, "defaultannot/#.png": blot((9, 0, 0)),
        "label_colors.txt": "0 0 0 background\n9 0 0 pit",
        "default.txt": rows("", "/default/#.jpg defaultannot/#.png")}),
    "Label Studio YOLO": ("pit=3 marked=3", {
        "images/ab-#.jpg": None, "labels/ab-#.txt": ROW, "classes.txt": "pit\n",
        "notes.json": {"categories": [{"id": 0, "name": "pit"}]}}),
    "Label Studio COCO": ("pit=3 marked=3", {
        "images/ab-#.jpg": None, "result.json": boxes("..\\..\\media\\upload\\1\\ab-#.jpg")}),
    "labelImg": ("pit=3 marked=3", {"#.JPG": None, "#.TXT": ROW, "classes.txt": "pit"}),
    "labelme apart": ("pit=3 marked=3", {"原图/#.bmp": None, "标注/#.json": POLYGON}),
    "labelme to VOC": ("pit=3 marked=3", {
        "JPEGImages/#.jpg": None, "SegmentationClass/#.png": blot(1),
        "SegmentationClassNpy/#.npy": "x", "SegmentationClassVisualization/#.jpg": None,
        "class_names.txt": "_background_\npit"}),
    "FiftyOne COCO": ("pit=3 marked=3", {"data/#.jpg": None, "labels.json": boxes("#.jpg")}),
    "FiftyOne masks": ("set=3 marked=3", {"data/#.jpg": None, "labels/#.png": MASK}),
    "Ultralytics": ("pit=6 marked=6 train=3 val=3", {
        "images/{train,val}2017/#.jpg": None, "labels/{train,val}2017/#.txt": ROW,
        "labels/train2017.cache": "x",
        "set.yml": "path: ../datasets/set\ntrain: images/train2017\nval: images/val2017\n"
        "names:\n  0: pit"}),
    "wrapped VOC": ("pit=3 marked=3 train=2 val=1", {
        "VOCdevkit/VOC2007/JPEGImages/#.jpg": None, "VOCdevkit/VOC2007/Annotations/#.xml": PIT,
        "VOCdevkit/VOC2007/ImageSets/Main/train.txt": "1\n2",
        "VOCdevkit/VOC2007/ImageSets/Main/val.txt": "3",
        "VOCdevkit/VOC2007/ImageSets/Main/trainval.txt": "1\n2\n3"}),
    "VOC lists for each class": ("pit=3 marked=3 train=2 val=1", {
        "JPEGImages/#.jpg": None, "Annotations/#.xml": PIT,
        "ImageSets/Main/{train,pit_train}.txt": "1 1\n2 -1", "ImageSets/Main/val.txt": "3"}),
    "GC10-DET": ("pit=6 marked=6", {"{1,2}/img_0{1,2}_#.jpg": None, "lable/img_0{1,2}_#.xml": PIT}),
    "VisA": ("Anomaly=3 Normal=3 marked=3", {
        "Data/Images/{Anomaly,Normal}/00#.JPG": None, "Data/Masks/Anomaly/00#.png": blot(1)}),
    "BTAD": ("ko=3 ok=6 marked=3", {
        "{train,test}/ok/#.bmp": None, "test/ko/#.bmp": None, "ground_truth/ko/#.png": MASK}),
    "wrapped MPDD": ("good=6 hole=3 marked=3", {
        "MPDD/tubes/{train,test}/good/#.png": None, "MPDD/tubes/test/hole/#.png": None,
        "MPDD/tubes/ground_truth/hole/#_mask.png": MASK}),
    "MVTec 3D": ("good=6 hole=3 marked=3", {
        "{train,test}/good/rgb/#.png": None, "test/hole/rgb/#.png": None,
        "test/hole/gt/#.png": MASK, "test/good/gt/#.png": BLANK}),
    "KolektorSDD2": ("defect=6 good=6 marked=6 test=6 train=6", {
        "{train,test}/{1,2}000#.png": None, "{train,test}/1000#_GT.png": MASK,
        "{train,test}/2000#_GT.png": BLANK}),
    "AITEX": ("Defect_images=3 NODefect_images=9 marked=3", {
        "Defect_images/000#_002_00.png": None, "Mask_images/000#_002_00_mask.png": MASK,
        "NODefect_images/23068{1,2,3}-21/000#_000_0{1,2,3}.png": None}),
    "Cityscapes": ("pit=6 marked=6 train=3 val=3", {
        "leftImg8bit/{train,val}/ulm/ulm_00#_leftImg8bit.png": None, "classes.txt": "0,bg\n1,pit",
        "gtFine/{train,val}/ulm/ulm_00#_gtFine_labelIds.png": blot(1),
        "gtFine/{train,val}/ulm/ulm_00#_gtFine_color.png": blot((9, 0, 0))}),
    "MMSegmentation": ("set=6 marked=6 train=3 val=3", {
        "img_dir/{train,val}/#.jpg": None, "ann_dir/{train,val}/#.png": blot(1)}),
    "DeepCrack": ("set=6 marked=6 test=3 train=3", {
        "{train,test}_img/#.jpg": None, "{train,test}_lab/#.png": MASK}),
    "Carvana": ("set=3 marked=3", {"train/a#.jpg": None, "train_masks/a#_mask.gif": MASK}),
    "JPEG masks": ("set=3 marked=3", {"IMAGES/#.JPG": None, "MASKS/#.JPG": MASK}),
    "Chinese mask folder": ("defect=3 good=3 marked=3", {
        "图片/{1,2}#.jpg": None, "掩膜/1#.png": MASK, "掩膜/2#.png": BLANK}),
    "masks in each class": ("crack=3 good=3 marked=3", {
        "{crack,good}/images/#.jpg": None, "crack/masks/#.png": MASK}),
    "masks after the whole name": ("set=3 marked=3", {
        "images/#.jpg": None, "masks/#.jpg.png": MASK}),
    "masks named after a class": ("dent=3 marked=3", {
        "images/a#.jpg": None, "masks/a#_dent.png": MASK, "masks/a#_pit.png": MASK.T.copy()}),
    "overlays": ("set=3 marked=3", {
        "images/#.jpg": None, "masks/#.png": MASK, "overlays/#.jpg": None}),
    "previews of boxes": ("pit=3 marked=3", {
        "images/#.jpg": None, "labels/#.txt": ROW, "classes.txt": "pit", "vis/#.jpg": None}),
    "casting": ("def_front=6 ok_front=6 test=6 train=6", photos(
        "casting_data/casting_data/{train,test}/{def,ok}_front/#.jpeg")),
    "Chinese dates": ("不良=6 良品=6", photos("2026年5月{1,2}日/{良品,不良}/#.jpg")),
    "Chinese sides": ("凹坑=6 划痕=6 test=6 train=6", photos("{训练集,测试集}/{划痕,凹坑}/#.jpg")),
    "year, month, day": ("dent=6 pit=6", photos("2026/05/{01,02}/{dent,pit}/#.jpg")),
    "serials above": ("NG=3 OK=6", photos("SN{1,2}/OK/#.jpg", "SN3/NG/#.jpg")),
    "numbered classes": ("0=3 1=3", photos("{0,1}/#.jpg")),
    "classes named like containers": ("data=3 image=3 photos=3", photos(
        "{data,image,photos}/#.jpg")),
    "a class named like a container": ("data=3 pit=3", photos("{data,pit}/#.jpg")),
    "numbered containers": ("set1=3 set2=3", photos("set{1,2}/#.jpg")),
    "classes named like masks": ("gt=3 label=3 mask=3 pit=3", photos("{gt,label,mask,pit}/#.jpg")),
    "a class beside a container, in sides": ("obj=6 pit=6 test=6 train=6", photos(
        "{train,test}/{obj,pit}/#.jpg")),
    "a class named test, in sides": ("pit=6 test=6 train=6 val=6", photos(
        "{train,val}/{test,pit}/#.jpg")),
    "classes that end in a side": ("bend_test=3 drop_test=3", photos("{bend,drop}_test/#.jpg")),
    "a class named overlay": ("overlay=3 pit=3 marked=3", {
        "{overlay,pit}/#.jpg": None, "masks/pit/#.png": MASK}),
    "serials in a class named like a container": ("data=6 pit=6", photos(
        "data/A#/{1,2}.jpg", "pit/B#/{1,2}.jpg")),
    "months": ("dent=12 pit=12", photos("2026/{05,06}/{01,02}/{dent,pit}/#.jpg")),
    "sides twice": ("a=6 b=6 test=6 train=6", photos("{train,test}/{train,test}/{a,b}/#.jpg")),
    "good photos with a log": ("good=3", {"good/#.jpg": None, "log.csv": rows("f,t", "#.jpg,9")}),
    "YOLO in batches": ("pit=6 marked=6", {
        "batch{1,2}/images/#.jpg": None, "batch{1,2}/labels/#.txt": ROW, "classes.txt": "pit"}),
    "VOC with good photos apart": ("OK=3 pit=3 marked=3", {
        "{NG,OK}/#.jpg": None, "NG/#.xml": PIT}),
    "masks by suffix in capitals": ("NG=3 OK=3 marked=3", {
        "{NG,OK}/IMG_#.BMP": None, "NG/IMG_#-MASK.PNG": MASK}),
    "masks of sides apart": ("defect=6 good=6 marked=6 train=6 val=6", {
        "images/{training,validation}/{1,2}#.jpg": None,
        "annotations/{training,validation}/1#.png": blot(1),
        "annotations/{training,validation}/2#.png": BLANK}),
    "eval": ("a=6 b=6 train=6 val=6", photos("{train,eval}/{a,b}/#.jpg")),
    "metadata": ("a=3 b=3", {"{a,b}/#.jpg": None, "{a,b}/#.json": {"exposure": 3}}),
    "Windows CSV": ("pit=3", {
        "图片/#.jpg": None, "labels.csv": rows("Image;Label", "图片\\#.jpg;pit")}),
}
REFUSED = {
    "Severstal": ("train.csv", {
        "train_images/#.jpg": None,
        "train.csv": rows("ImageId,ClassId,EncodedPixels", "#.jpg,1,1 2")}),
    "Roboflow multi-label": ("_classes.csv", {
        "train/#.jpg": None, "train/_classes.csv": rows("filename, pit, dent", "#.jpg, 1, 0")}),
    "Roboflow Keras": ("_annotations.txt", {
        "train/#.jpg": None, "train/_annotations.txt": rows("", "#.jpg 1,2,9,9,0"),
        "train/_classes.txt": "pit"}),
    "Roboflow RetinaNet": ("_annotations.csv", {
        "train/#.jpg": None, "train/_annotations.csv": rows("", "#.jpg,1,2,9,9,pit")}),
    "boxes in a list beside classes": ("boxes.txt", {
        "{a,b}/#.jpg": None, "boxes.txt": rows("", "a/#.jpg 1,2,9,9,0")}),
    "DOTA": ("1.txt", {"images/#.png": None, "labelTxt/#.txt": "1 1 9 1 9 9 1 9 pit 0"}),
    "DeepPCB": ("1.txt", {"g/#_{test,temp}.jpg": None, "g_not/#.txt": "1 1 9 9 3"}),
    "FiftyOne classes": ("labels.json", {
        "data/a#.jpg": None, "labels.json": {"classes": ["a"], "labels": {"a1": 0, "a2": 0}}}),
    "Hugging Face": ("metadata.jsonl", {
        "train/#.jpg": None, "train/metadata.jsonl": rows("", '{"file_name":"#.jpg","label":1}')}),
    "ELPV": ("labels.csv", {"images/c#.png": None, "labels.csv": rows("", "images/c#.png  1.0 m")}),
    "a label beside each photo": ("1.txt", {"#.jpg": None, "#.txt": "pit"}),
    "a WebDataset": ("1.cls", {"#.jpg": None, "#.cls": "1"}),
    "Supervisely": ("Supervisely", {
        "ds/img/#.jpg": None, "ds/ann/#.jpg.json": {"tags": [], "objects": []}}),
    "CrackForest": ("1.mat", {"image/#.jpg": None, "groundTruth/#.mat": "x"}),
    "arrays with an ending": ("1_mask.npy", {"{a,b}/#.jpg": None, "a/#_mask.npy": "x"}),
    "HALCON": ("set.hdict", {"images/#.jpg": None, "set.hdict": "x"}),
    "several products": ("'cable'", photos(
        "{cable,nut}/{train,test}/good/#.png", "{cable,nut}/test/cut/#.png")),
    "YOLO without names": ("data.yaml", {"images/#.jpg": None, "labels/#.txt": ROW}),
    "YOLO in pixels": ("1.txt", {
        "images/#.jpg": None, "labels/#.txt": "0 20 20 5 5", "classes.txt": "pit"}),
    "YOLO of other photos": ("a1.txt", {
        "images/#.jpg": None, "labels/a#.txt": ROW, "classes.txt": "pit"}),
    "masks of other photos": ("a.png", {"images/#.jpg": None, "masks/{a,b}.png": MASK}),
    "a class named test": ("layout=folders", photos("{test,pit}/#.jpg")),
    "wrapped sides": ("'NEU' itself", photos("NEU/{train,validation}/images/{a,b}/#.jpg")),
    "a folder for each photo": ("label.png", {"#_json/img.png": None, "#_json/label.png": MASK}),
    "masks of other photos, in classes": ("x.png", {"{a,b}/#.jpg": None, "gt/{x,y}.png": MASK}),
    "verdicts after serials": ("layout=prefix", photos("SN#_{OK,NG}.jpg")),
    "dates as prefixes": ("layout=prefix", photos("2026050{1,2}_#.jpg")),
    "sides in class names": ("train_good", photos("{train,test}_{good,bad}/#.jpg")),
    "an archive": ("a.zip", {"a.zip": "x"}),
}
# fmt: on


@pytest.mark.parametrize("name", READ)
def test_a_set_is_read_as_it_lies(tmp_path, name):
    wanted, files = READ[name]
    found = listed(lay_out(tmp_path / "set", files))
    assert summary(found) == wanted, found.notes
    # A stored recipe gives the good class that its run found.
    good = found.good or next(filter(is_good_name, (p.label for p in found.photos)), None)
    assert listed(tmp_path / "set", good=good).photos == found.photos
    masks = {mask.path for photo in found.photos for mask in photo.masks}
    assert masks.isdisjoint(photos_to_judge(tmp_path)[0])


@pytest.mark.parametrize("name", REFUSED)
def test_labels_that_cannot_be_read_are_named(tmp_path, name):
    cause, files = REFUSED[name]
    with pytest.raises(InputError, match=re.escape(cause)):
        listed(lay_out(tmp_path, files))


def test_dagm_has_masks_for_its_defects_alone(tmp_path):
    files = {
        "{Train,Test}/0{1,2}#.PNG": None,
        "{Train,Test}/Label/01#_label.PNG": MASK,
        "{Train,Test}/Label/Labels.txt": rows("1", "01#\t1\t01#.PNG\t0\t01#_label.PNG"),
    }
    found = listed(lay_out(tmp_path, files), unannotated="good")
    assert summary(found) == "defect=6 good=6 marked=6 test=6 train=6"
    assert "Labels.txt" in " ".join(found.notes)
