# Yelp polarity as in Zhou et al. 2024.
# Each section here replaces the section of the same name in params.yaml.
data:
  catalog: yelp
  stratify: true

concepts:
  columns: [food, price, service]

training_sets:
  methods: [biased, downsample, mask, upsample]
  concepts: all
  biased_keeps: {food: [1], price: [1], service: [0]}

seeds: [0]

models:
  linear: {}
  distilbert: {kind: encoder, recipe: paper}   # this needs a GPU
  # llama2: {kind: lora, recipe: paper, accumulation: 4}

flip: {}
audit: {}
select: {}
