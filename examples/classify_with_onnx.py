"""Classify photos on a PC without torch: python classify_with_onnx.py MODEL.onnx PHOTO...

It needs onnxruntime, and opencv-python-headless to read the files.
"""

import json
import sys

import cv2
import numpy as np
import onnxruntime

model, *photos = sys.argv[1:]
session = onnxruntime.InferenceSession(model)
classes = json.loads(session.get_modelmeta().custom_metadata_map["classes"])

for photo in photos:
    image = cv2.imdecode(np.fromfile(photo, np.uint8), cv2.IMREAD_ANYDEPTH | cv2.IMREAD_COLOR)
    if image is None:
        sys.exit(f"{photo}: cannot be read")
    scores, label = session.run(None, {"image": cv2.cvtColor(image, cv2.COLOR_BGR2RGB)[None]})
    if label[0] == len(classes):
        sys.exit(f"{photo}: is on another intensity scale than the training photos")
    print(photo, classes[label[0]], f"{scores[0, label[0]]:.3f}", sep="\t")
