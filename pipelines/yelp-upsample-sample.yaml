# yelp-upsample for an encoder, on a sample that a CPU can train.
# Each section here replaces the section of the same name in params.yaml.
data:
  catalog: yelp-sources
  stratify: true
  dev_share: 0.05
  max_rows: {train: 1500, dev: 100, test: 1500}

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
  methods: [upsample]

seeds: [0]

models:
  encoder:
    epochs: 1
    batch_size: 16
    learning_rate: 0.0001
    max_tokens: 64
    precision: bfloat16   # float32 is faster on a CPU that has to emulate it

flip: {edits: 0}
audit: {}
select: {}
