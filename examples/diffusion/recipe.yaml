# pip install ./examples/diffusion
# defaug recipe run examples/diffusion/recipe.yaml --data photos
data: {path: "sample:gears", size: 32}
expand:
  - {use: diffusion, steps: 1500, samples: 32}
online: [{use: classical, shift: 2}]
classifier: lenet
metrics: [ssim, copying]
