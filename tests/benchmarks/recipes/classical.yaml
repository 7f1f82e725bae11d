data: {size: 224}
expand: [{use: oversample, add: 64}]
online: [classical]
classifier: probe
