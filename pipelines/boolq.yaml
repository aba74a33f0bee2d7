# BoolQ as in Zhou et al. 2024. Their file is smaller than their table 1 says, so train is too.
# Each section here replaces the section of the same name in params.yaml.
data:
  catalog: boolq-pairs
  stratify: true
  max_rows: {dev: 100}

concepts:
  columns: [country, history]

training_sets:
  methods: [biased, downsample, mask, upsample]
  concepts: all
  biased_keeps: {country: [0], history: [1]}

seeds: [0]

models:
  encoder:
    pretrained: cross-encoder/nli-deberta-v3-xsmall
    epochs: 1
    batch_size: 16
    learning_rate: 0.00006
    precision: bfloat16             # float32 is faster on a CPU that has to emulate it
    concepts: [history]             # null for both
    methods: [biased, downsample]   # null for mask and upsample too
  # distilbert: {kind: encoder, recipe: paper}

flip: {edits: 0}
audit: {}
select: {}
