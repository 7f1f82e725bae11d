adviser: auto
expand: [{use: transplant, samples: 64}]
classifier: probe
