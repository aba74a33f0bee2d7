# IMDB as in Zhou et al. 2024.
# Each section here replaces the section of the same name in params.yaml.
data:
  catalog: imdb
  stratify: true

concepts:
  columns: [acting, comedy, music]

training_sets:
  methods: [biased, downsample, mask, upsample]
  concepts: all
  biased_keeps: {acting: [1], comedy: [1], music: [1]}

seeds: [0]

models:
  linear: {}
  distilbert: {kind: encoder, recipe: paper}   # this needs a GPU
  # llama2: {kind: lora, recipe: paper, accumulation: 4}

flip: {}
audit: {}
select: {}
