# The Yelp experiments of Zhou et al. 2024, on other reviews and with concepts from the local tagger.
# Each section here replaces the section of the same name in params.yaml.
data:
  catalog: yelp-maze
  stratify: true
  dev_share: 0.1

concepts:
  describe:
    food: food, dishes, meals, taste
    price: price, cost, expensive, cheap
    service: service, staff, waiters, employees

training_sets:
  concepts: all
  biased_keeps: {food: [positive], price: [positive], service: [negative]}
  methods: [biased, downsample, mask, splice, offset]   # yelp-upsample has the method upsample
  offset_strengths: [1]

seeds: [0, 1, 2]

models:
  linear: {folds: 0}
  tsetlin: {}

flip: {edits: 0}
audit: {}
select: {}
