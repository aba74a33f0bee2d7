# CEBaB in its official splits, with the concepts and bias directions of Zhou et al. 2024.
# Each section here replaces the section of the same name in params.yaml.
data:
  catalog: cebab

concepts:
  columns: [food, service, ambiance]

training_sets:
  methods: [biased, downsample, mask, upsample]
  concepts: all
  biased_keeps: {food: [4, 5], service: [4, 5], ambiance: [4, 5]}

seeds: [0]

models:
  linear: {}
  tsetlin: {}
  encoder:
    concepts: [food]

flip: {}
audit: {}
select: {}
