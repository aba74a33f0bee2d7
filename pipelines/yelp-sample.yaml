# yelp-tagged for an encoder and LoRA, on a sample that a CPU can train.
# Each section here replaces the section of the same name in params.yaml.
data:
  catalog: yelp-maze
  stratify: true
  dev_share: 0.1
  max_rows: {train: 1000, dev: 100, test: 1000}

concepts:
  describe:
    food: food, dishes, meals, taste
    price: price, cost, expensive, cheap
    service: service, staff, waiters, employees

training_sets:
  concepts: [food]
  biased_keeps: {food: [positive], price: [positive], service: [negative]}
  methods: [biased, downsample, mask, splice, offset]   # yelp-upsample has the method upsample
  offset_strengths: [1]

seeds: [0]

models:
  encoder:
    epochs: 1
    batch_size: 16
    learning_rate: 0.0001
    precision: bfloat16   # float32 is faster on a CPU that has to emulate it
  lora:
    max_tokens: 64
    precision: bfloat16
    methods: [downsample, mask, splice, offset]

flip: {edits: 0}
audit: {}
select: {}
