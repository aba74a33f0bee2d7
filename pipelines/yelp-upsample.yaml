# Upsampling as in Zhou et al. 2024, with their counterfactuals for Yelp and the reviews behind them.
# Each section here replaces the section of the same name in params.yaml.
data:
  catalog: yelp-sources
  stratify: true
  dev_share: 0.05

concepts:
  describe:
    food: food, dishes, meals, taste
    price: price, cost, expensive, cheap
    service: service, staff, waiters, employees

training_sets:
  concepts: all
  # Each concept's counterfactuals have one label. Its rows are thinned, so that they are needed.
  biased_keeps: {food: [positive], price: [positive], service: [negative]}
  skew: 0.9
  methods: [upsample, downsample, mask, offset]
  offset_strengths: [1]

seeds: [0]

models:
  linear: {folds: 0}
  tsetlin: {}

flip: {edits: 0}
audit: {}
select: {}
