data: {size: 64, crop: 128, good: MT_Free, skip_broken: true}
online: [classical]
classifier: {use: timm, steps: 100}
expand: [{use: transplant, samples: 100}]
