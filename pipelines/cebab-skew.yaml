# CEBaB with most of each concept's low ratings dropped: how much of that bias can be removed?
# Each section here replaces the section of the same name in params.yaml.
data:
  catalog: cebab

concepts:
  columns: [food, service, ambiance]

training_sets:
  concepts: all
  biased_keeps: {food: [4, 5], service: [4, 5], ambiance: [4, 5]}
  skew: 0.9
  methods: [downsample, mask, upsample, blind, splice, reweight, refit]

seeds: [0, 1, 2]

models:
  linear: {}
  tsetlin: {}
  encoder:
    concepts: [food]
    seeds: [0]

flip: {}
audit: {}
select: {}
