data: {masks: false}
adviser: auto
classifier: probe
