# CEBaB in the random split of Zhou et al. 2024, where edits of one review fall on both sides.
# Each section here replaces the section of the same name in params.yaml.
data:
  catalog: cebab-paper
  allow_shared_groups: true

concepts:
  columns: [food, service, ambiance]

training_sets:
  methods: [biased, downsample, mask, upsample]
  concepts: all
  biased_keeps: {food: [4, 5], service: [4, 5], ambiance: [4, 5]}

seeds: [0]

models:
  distilbert:
    kind: encoder
    recipe: paper
    concepts: [food]    # null for all three
    methods: [biased]   # null for the mitigations too

flip: {}
audit: {}
select: {}
