data: {size: 224}
expand: [{use: transplant, samples: 64}]
online: [classical]
classifier: probe
