# Amazon shoe reviews as in Zhou et al. 2024.
# Each section here replaces the section of the same name in params.yaml.
data:
  catalog: amazon-shoe
  stratify: true

concepts:
  columns: [size, color, style]

training_sets:
  methods: [biased, downsample, mask, upsample]
  concepts: all
  biased_keeps: {size: [1, 2, 3], color: [4, 5], style: [4, 5]}

seeds: [0]

models:
  linear: {}
  distilbert: {kind: encoder, recipe: paper}   # this needs a GPU
  # llama2: {kind: lora, recipe: paper, accumulation: 4}

flip: {}
audit: {}
select: {}
